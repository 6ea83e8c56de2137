"""Scoring a policy path by path against the answer key."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.exact.reference import Reference
from brokerjax.game.dynamics import Game, clip_action, feedback
from brokerjax.rollout.episodes import Engine, Episodes, play
from brokerjax.rollout.policy import LinearPolicy, Policy, following
from brokerjax.rollout.randomness import market_shocks

PathScores = dict[str, jax.Array]


class Market(NamedTuple):
    """A game with its answer key."""

    game: Game
    reference: Reference


class Paths(NamedTuple):
    """`total` consecutive paths of a random stream, simulated `block` at a time."""

    key: jax.Array
    total: int
    block: int
    first: Any = 0
    unroll: int = 1


def best_actions(reference: Reference, x: jax.Array) -> jax.Array:
    """The unclipped optimal action, [steps, paths], in states `x` of shape [5, steps, paths]."""
    return feedback(reference.gains.T[..., None], x)


def step_losses(reference: Reference, x: jax.Array, actions: jax.Array) -> jax.Array:
    """The expected payoff that each executed action gave up, [steps, paths]."""
    return reference.curvature[:, None] * (actions - best_actions(reference, x)) ** 2


def score_episodes(market: Market, episodes: Episodes) -> PathScores:
    parameters, reference = market.game.parameters, market.reference
    actions, limit = episodes.outcomes.action, parameters.action_limit
    payoff = episodes.rewards("terminal", parameters).sum(0)
    error = actions - clip_action(best_actions(reference, episodes.x), limit)
    return {
        "payoff": payoff,
        "lq_loss": step_losses(reference, episodes.x, actions).sum(0),
        "squared_action_error": (error**2).mean(0),
        "clipped_share": (jnp.abs(actions) >= (jnp.inf if limit is None else limit)).mean(0),
        "final_inventory": episodes.final_state.x[0],
        # From the wealth identity: float32 cash would lose the digits that matter.
        "pnl": payoff + episodes.outcomes.price_noise.sum(0),
    }


def _particular_scores(policy: Any, episodes: Episodes) -> PathScores:
    """Measures that only some kinds of policy have."""
    scores = {}
    if hasattr(policy, "signal_estimate"):
        estimates = jax.vmap(policy.signal_estimate)(episodes.carries, episodes.observations)
        scores["squared_signal_error"] = ((estimates - episodes.x[3]) ** 2).mean(0)
    if getattr(policy, "base", None) is not None:
        base = clip_action(policy.base_action(episodes.observations), policy.action_limit)
        scores["largest_correction"] = jnp.abs(episodes.proposed_actions - base).max(0)
    return scores


def _held_out_error(market: Market, policy: Policy, shocks: jax.Array) -> jax.Array:
    """The policy's squared action error on paths that the clipped reference drives."""
    parameters = market.game.parameters
    teacher = LinearPolicy(market.reference.gains, parameters.dt, parameters.action_limit)
    lesson = play(market.game, policy, shocks, following(teacher, policy))
    _, actions = jax.vmap(policy.act)(lesson.carries, lesson.observations)
    return ((actions - lesson.proposed_actions) ** 2).mean(0)


def score_paths(market: Market, policy: Policy, paths: Paths, held_out: bool = False) -> PathScores:
    """One number a path for each measure. Memory depends on the block, not on the count."""
    blocks = -(-paths.total // paths.block)
    numbers = jnp.arange(blocks * -(-paths.total // blocks)).reshape(blocks, -1)

    def one_block(path_numbers: jax.Array) -> PathScores:
        shocks = market_shocks(market.game.parameters, paths.key, path_numbers)
        episodes = play(market.game, policy, shocks, engine=Engine(paths.unroll))
        scores = score_episodes(market, episodes) | _particular_scores(policy, episodes)
        if held_out:
            scores["squared_held_out_error"] = _held_out_error(market, policy, shocks)
        return scores

    scores = jax.lax.map(one_block, paths.first + numbers)
    return {name: values.ravel()[: paths.total] for name, values in scores.items()}
