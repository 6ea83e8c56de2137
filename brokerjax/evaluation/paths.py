"""Scoring a policy path by path against the answer key."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.evaluation.tail import Tail, shift
from brokerjax.exact.reference import Reference
from brokerjax.game.dynamics import Game, State, clip_action, feedback
from brokerjax.game.rewards import training_reward
from brokerjax.rollout.episodes import Step, tally
from brokerjax.rollout.policy import LinearPolicy, Policy, following
from brokerjax.rollout.randomness import market_shocks

PathScores = dict[str, jax.Array]


class Market(NamedTuple):
    """A game, with its answer key if it has one."""

    game: Game
    reference: Reference | None


class Paths(NamedTuple):
    """`total` consecutive paths of a random stream, simulated `block` at a time."""

    key: Any
    total: int
    block: int
    first: Any = 0
    unroll: int = 1
    plain: int | None = None  # with a tail to sample, paths from this number on are shifted


def best_actions(reference: Reference, x: jax.Array) -> jax.Array:
    """The unclipped optimal action, [steps, paths], in states `x` of shape [5, steps, paths]."""
    return feedback(reference.gains.T[..., None], x)


def step_losses(reference: Reference, x: jax.Array, actions: jax.Array) -> jax.Array:
    """The expected payoff that each executed action gave up, [steps, paths]."""
    return reference.curvature[:, None] * (actions - best_actions(reference, x)) ** 2


def _step_scores(market: Market, policy: Any, taken: Step) -> PathScores:
    """Each step's part in the measures that are sums or means over an episode."""
    p, reference = market.game.parameters, market.reference
    x, action, limit = taken.state.x, taken.outcome.action, p.action_limit
    scores = {
        "payoff": training_reward("terminal", p, x, taken.outcome, taken.number == p.steps - 1),
        "clipped_share": 1.0 * (jnp.abs(action) >= (jnp.inf if limit is None else limit)),
        "pnl": taken.outcome.profit,  # float32 cash would lose the digits that matter
    }
    if reference is not None:
        best = feedback(jnp.asarray(reference.gains)[taken.number], x)
        scores["lq_loss"] = jnp.asarray(reference.curvature)[taken.number] * (action - best) ** 2
        scores["squared_action_error"] = (action - clip_action(best, limit)) ** 2
    if hasattr(policy, "signal_estimate"):
        estimate = policy.signal_estimate(taken.carry, taken.observation)
        scores["squared_signal_error"] = (estimate - x[3]) ** 2
    if getattr(policy, "base", None) is not None:
        base = clip_action(policy.base_action(taken.observation), limit)
        scores["largest_correction"] = jnp.abs(taken.proposed_action - base)
    return scores


def _over_episode(name: str) -> tuple[Any, bool]:
    """How a measure's steps combine, and whether it is their mean."""
    combine = jnp.maximum if name.startswith("largest") else jnp.add
    return combine, name.startswith("squared") or name.endswith("share")


def _totals(
    measure: Callable[[Step], PathScores], game: Game, policy: Policy, shocks: jax.Array, **how: Any
) -> tuple[PathScores, State]:
    def add(totals: PathScores | None, taken: Step) -> PathScores:
        scores = measure(taken)
        if totals is None:
            return scores
        return {name: _over_episode(name)[0](totals[name], scores[name]) for name in scores}

    totals, final_state = tally(game, policy, shocks, add, **how)
    steps = game.parameters.steps
    return {k: v / steps if _over_episode(k)[1] else v for k, v in totals.items()}, final_state


def score_shocks(market: Market, policy: Policy, shocks: jax.Array, **how: Any) -> PathScores:
    """One number for each path of `shocks` and each measure. `how` is passed to `tally`."""
    measure = partial(_step_scores, market, policy)
    scores, final_state = _totals(measure, market.game, policy, shocks, **how)
    return scores | {"final_inventory": final_state.x[0]}


def _held_out_error(
    game: Game, reference: Reference, policy: Policy, shocks: jax.Array
) -> PathScores:
    """The policy's squared action error on paths that the clipped reference drives."""
    teacher = LinearPolicy(reference.gains, game.parameters.dt, game.parameters.action_limit)

    def measure(taken: Step) -> PathScores:
        own = policy.act(taken.carry, taken.observation)[1]
        return {"squared_held_out_error": (own - taken.proposed_action) ** 2}

    return _totals(measure, game, policy, shocks, behaviour=following(teacher, policy))[0]


def draw_paths(
    game: Game, tail: Tail | None, paths: Paths, numbers: jax.Array
) -> tuple[jax.Array, PathScores]:
    """The shocks of some paths, and how each counts in a mean."""
    shocks = market_shocks(game.parameters, paths.key, numbers)
    if tail is None or paths.plain is None:
        return shocks, {}
    shocks, weights = shift(tail, paths.plain, numbers, shocks)
    return shocks, {"weight": weights, "is_plain": numbers < paths.plain}


def score_paths(
    market: Market, policy: Policy, paths: Paths, tail: Tail | None = None, held_out: bool = False
) -> PathScores:
    """One number a path for each measure. Memory depends on the block, not on the count."""
    blocks = -(-paths.total // paths.block)
    numbers = jnp.arange(blocks * -(-paths.total // blocks)).reshape(blocks, -1)

    def one_block(path_numbers: jax.Array) -> PathScores:
        shocks, scores = draw_paths(market.game, tail, paths, path_numbers)
        scores |= score_shocks(market, policy, shocks, unroll=paths.unroll)
        if held_out and market.reference is not None:
            scores |= _held_out_error(market.game, market.reference, policy, shocks)
        return scores

    scores = jax.lax.map(one_block, paths.first + numbers)
    return {name: values.ravel()[: paths.total] for name, values in scores.items()}
