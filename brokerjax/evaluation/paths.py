"""Scoring a policy path by path against the answer key."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.custom_batching import sequential_vmap

from brokerjax.evaluation.tail import Tail, shift
from brokerjax.exact.answers import Answer, LinearAnswer
from brokerjax.exact.solution import Problem
from brokerjax.games.actions import clip, is_at_bound
from brokerjax.games.base import Game
from brokerjax.games.dynamics import Dynamics, State
from brokerjax.games.observation import observable
from brokerjax.platforms import on_cpu
from brokerjax.rollout.episodes import Step, tally
from brokerjax.rollout.policy import Policy, following
from brokerjax.rollout.randomness import game_shocks

PathScores = dict[str, jax.Array]


class Paths(NamedTuple):
    """`total` consecutive paths of a random stream, simulated `block` at a time."""

    key: Any
    total: int
    block: int
    first: Any = 0
    unroll: int = 1
    plain: int | None = None  # with a tail to sample, paths from this number on are shifted


def step_regrets(answer: Answer, x: jax.Array, actions: jax.Array) -> jax.Array:
    """The expected payoff that each executed action gave up. All three have steps first."""
    return jax.vmap(answer.regret)(jnp.arange(len(x)), x, actions)


def _step_scores(problem: Problem, policy: Policy, taken: Step) -> PathScores:
    """Each step's part in the measures that are sums or means over an episode."""
    (dynamics, answer), (number, state, *_, outcome) = problem, taken
    scores = {
        "payoff": outcome.reward_in("terminal", number == dynamics.game.steps - 1),
        "clipped_share": is_at_bound(outcome.action, dynamics.bounds).mean(-1, dtype=float),
    }
    if outcome.profit is not None:
        scores["pnl"] = outcome.profit
    if answer is not None:
        best = clip(answer.action(number, state.x), dynamics.bounds)
        scores["regret"] = answer.regret(number, state.x, outcome.action)
        scores["squared_action_error"] = ((outcome.action - best) ** 2).mean(-1)
    truth = observable(dynamics, number, state)
    return scores | policy.measures(taken.carry, taken.observation, taken.proposed_action, truth)


def _over_episode(name: str) -> tuple[Any, bool]:
    """How a measure's steps combine, and whether it is their mean."""
    combine = jnp.maximum if name.startswith("largest") else jnp.add
    return combine, name.startswith("squared") or name.endswith("share")


def _totals(
    measure: Callable[[Step], PathScores],
    dynamics: Dynamics,
    policy: Policy,
    shocks: jax.Array,
    **how: Any,
) -> tuple[PathScores, State]:
    def add(totals: PathScores | None, taken: Step) -> PathScores:
        scores = measure(taken)
        if totals is None:
            return scores
        return {name: _over_episode(name)[0](totals[name], scores[name]) for name in scores}

    totals, (final_state, _) = tally(dynamics, policy, shocks, add, **how)
    steps = dynamics.game.steps
    return {k: v / steps if _over_episode(k)[1] else v for k, v in totals.items()}, final_state


def score_shocks(problem: Problem, policy: Policy, shocks: jax.Array, **how: Any) -> PathScores:
    """One number for each path of `shocks` and each measure. `how` is passed to `tally`."""
    measure = partial(_step_scores, problem, policy)
    scores, final_state = _totals(measure, problem.dynamics, policy, shocks, **how)
    if isinstance(problem.answer, LinearAnswer):
        scores["lq_loss"] = scores["regret"]
    sizes = problem.dynamics.final_sizes(final_state)
    return scores | {f"final_{name}": size for name, size in sizes.items()}


def _held_out_error(
    dynamics: Dynamics, teacher: Policy, policy: Policy, shocks: jax.Array
) -> PathScores:
    """The policy's squared action error on paths that its teacher drives."""

    def measure(taken: Step) -> PathScores:
        own = policy.act(taken.carry, taken.observation)[1]
        return {"squared_held_out_error": ((own - taken.proposed_action) ** 2).mean(-1)}

    return _totals(measure, dynamics, policy, shocks, decider=following(teacher, policy))[0]


def _shifted(
    tail: Tail | None, plain: int | None, numbers: jax.Array, shocks: jax.Array
) -> tuple[jax.Array, PathScores]:
    if tail is None or plain is None:
        return shocks, {}
    shocks, weights = shift(tail, plain, numbers, shocks)
    return shocks, {"weight": weights, "is_plain": numbers < plain}


def draw_paths(
    game: Game, tail: Tail | None, paths: Paths, numbers: jax.Array
) -> tuple[jax.Array, PathScores]:
    """The shocks of some paths, and how each counts in a mean."""
    return _shifted(tail, paths.plain, numbers, game_shocks(game, paths.key, numbers))


def _in_turn(function: Callable[..., PathScores]) -> Callable[..., PathScores]:
    """Under `vmap`, each member has the CPU's cache to itself, and only if it is wanted."""
    traced_once = jax.jit(function)

    def if_wanted(is_wanted: jax.Array, *arguments: Any) -> PathScores:
        zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(traced_once, *arguments))
        return jax.lax.cond(is_wanted, traced_once, lambda *_: zeros, *arguments)

    return sequential_vmap(if_wanted)


def score_paths(
    problem: Problem,
    policy: Policy,
    paths: Paths,
    tail: Tail | None = None,
    teacher: Policy | None = None,
    is_wanted: jax.Array | None = None,
) -> PathScores:
    """One number a path for each measure. Memory depends on the block, not on the count.

    Under `vmap`, shocks are drawn once for all policies. One that is not wanted may get zeros.
    """
    blocks = -(-paths.total // paths.block)
    numbers = jnp.arange(blocks * -(-paths.total // blocks)).reshape(blocks, -1)

    def on_drawn(problem: Problem, policy: Policy, tail: Any, teacher: Any, *drawn: Any) -> Any:
        shocks, scores = _shifted(tail, paths.plain, *drawn)
        scores |= score_shocks(problem, policy, shocks, unroll=paths.unroll)
        if teacher is not None:
            scores |= _held_out_error(problem.dynamics, teacher, policy, shocks)
        return scores

    def one_block(own: jax.Array) -> PathScores:
        shocks = game_shocks(problem.dynamics.game, paths.key, own)
        takes_turns = is_wanted is not None and on_cpu()
        score = partial(_in_turn(on_drawn), is_wanted) if takes_turns else on_drawn
        return score(problem, policy, tail, teacher, own, shocks)

    scores = jax.lax.map(one_block, paths.first + numbers)
    return {name: values.ravel()[: paths.total] for name, values in scores.items()}
