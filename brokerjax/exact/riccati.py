"""The optimum of a linear-quadratic game, and exact facts about any linear rule in it.

A rule is [steps, actions, y], for y = (x, 1).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.exact.quadratic import QuadraticGame
from brokerjax.settings import PyTree


class Optimum(NamedTuple):
    """Missing the best action, rule[n] y, by d costs dᵀ curvature[n] d in expectation."""

    rule: jax.Array
    curvature: jax.Array
    values: jax.Array  # [steps, y, y]: V_n(x) = yᵀ values[n] y
    value: jax.Array


class ExactScore(NamedTuple):
    payoff: jax.Array
    lq_loss: jax.Array
    action_rmse: jax.Array


def optimum(game: QuadraticGame) -> Optimum:
    """The backward Riccati recursion. It is an optimum only if all curvature is positive."""
    size = len(game.start)

    def earlier(later: jax.Array, matrices: tuple[jax.Array, ...]) -> tuple[jax.Array, PyTree]:
        transition, loading, reward = matrices
        q = reward + transition.T @ later @ transition
        curvature, pull = -q[size:, size:], q[size:, :size]
        rule = pull / curvature if len(curvature) == 1 else jnp.linalg.solve(curvature, pull)
        value = q[:size, :size] + pull.T @ rule
        value = ((value + value.T) / 2).at[-1, -1].add(((later @ loading) * loading).sum())
        return value, (rule, curvature, value)

    first, rows = jax.lax.scan(earlier, jnp.zeros((size, size)), game[:3], reverse=True)
    rule, curvature, values = rows
    return Optimum(rule, curvature, values, game.start @ first @ game.start)


def _with_action(rule: jax.Array) -> jax.Array:
    """From y to z, at one step."""
    return jnp.vstack([jnp.eye(rule.shape[-1]), rule])


def score_rule(game: QuadraticGame, best: Optimum, rule: jax.Array) -> ExactScore:
    """Score an unclipped rule without sampling, by propagating E[yyᵀ]."""

    def later(moment: jax.Array, row: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
        transition, loading, reward, played, optimal, curvature = row
        joint = _with_action(played) @ moment @ _with_action(played).T
        errors = (played - optimal) @ moment @ (played - optimal).T
        sums = [jnp.trace(reward @ joint), jnp.trace(curvature @ errors), jnp.diag(errors).mean()]
        return transition @ joint @ transition.T + loading @ loading.T, jnp.stack(sums)

    rows = (*game[:3], rule, best.rule, best.curvature)
    rewards, losses, squares = jax.lax.scan(later, jnp.outer(game.start, game.start), rows)[1].T
    return ExactScore(rewards.sum(), losses.sum(), jnp.sqrt(squares.mean()))


def action_laws(game: QuadraticGame, rule: jax.Array, numbers: jax.Array) -> tuple[jax.Array, ...]:
    """The rule's actions at the steps `numbers`: their means, and their slopes in every shock.

    They are [numbers, actions] and [steps, shocks, numbers, actions].
    """

    def earlier(later: jax.Array, row: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
        number, transition, loading, own = row
        carried = jnp.tensordot(transition @ _with_action(own), later, (0, 0))
        by_state = jnp.where(numbers[:, None] == number, own.T[:, None], carried)
        return by_state, jnp.tensordot(loading, later, (0, 0))

    rows = (jnp.arange(len(rule)), game.transitions, game.loadings, rule)
    nothing = jnp.zeros((len(game.start), len(numbers), rule.shape[1]))
    first, slopes = jax.lax.scan(earlier, nothing, rows, reverse=True)
    return jnp.tensordot(game.start, first, 1), slopes
