"""The broker's best response on the grid, and the exact score of any linear policy."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.exact.quadratic import QuadraticGame
from brokerjax.game.rewards import ValueFunction


class Reference(NamedTuple):
    """The best action is gains[n]·x; missing it by d costs curvature[n]·d² in expectation."""

    gains: jax.Array
    curvature: jax.Array
    value: jax.Array


class ExactScore(NamedTuple):
    payoff: jax.Array
    lq_loss: jax.Array
    action_rmse: jax.Array


def best_response(game: QuadraticGame) -> tuple[Reference, ValueFunction]:
    """The backward Riccati recursion. Its result is an optimum only if all curvature is > 0."""

    def earlier(
        later: ValueFunction, matrices: tuple[jax.Array, jax.Array]
    ) -> tuple[ValueFunction, Any]:
        transition, reward = matrices
        q = reward + transition.T @ later.matrix @ transition
        curvature = -q[5, 5]
        gains = q[5, :5] / curvature
        value = ValueFunction(
            q[:5, :5] + curvature * jnp.outer(gains, gains),
            later.constant + jnp.trace(later.matrix @ game.shock_covariance),
        )
        return value, (gains, curvature, value)

    after_the_end = ValueFunction(jnp.zeros((5, 5)), jnp.zeros(()))
    first, rows = jax.lax.scan(
        earlier, after_the_end, (game.transitions, game.rewards), reverse=True
    )
    gains, curvature, values = rows
    value = game.start @ first.matrix @ game.start + first.constant
    return Reference(gains, curvature, value), values


def score_linear_policy(game: QuadraticGame, reference: Reference, gains: jax.Array) -> ExactScore:
    """Score the unclipped policy gains[n]·x without sampling, by propagating E[xxᵀ]."""

    def later(moment: jax.Array, row: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
        transition, reward, played, best = row
        with_action = jnp.vstack([jnp.eye(5), played])
        joint = with_action @ moment @ with_action.T
        squared_error = (played - best) @ moment @ (played - best)
        moment = transition @ joint @ transition.T + game.shock_covariance
        return moment, jnp.stack([jnp.trace(reward @ joint), squared_error])

    rows = (game.transitions, game.rewards, gains, reference.gains)
    rewards, squared_errors = jax.lax.scan(later, jnp.outer(game.start, game.start), rows)[1].T
    return ExactScore(
        payoff=rewards.sum(),
        lq_loss=reference.curvature @ squared_errors,
        action_rmse=jnp.sqrt(squared_errors.mean()),
    )


def action_sensitivities(
    game: QuadraticGame, gains: jax.Array, numbers: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The rule's action at each step of `numbers`, as a mean and a slope in every shock.

    The slopes are [steps, shocks, numbers].
    """

    def earlier(later: jax.Array, row: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
        number, transition, own = row
        closed_loop = transition @ jnp.vstack([jnp.eye(5), own])
        by_state = jnp.where(numbers == number, own[:, None], closed_loop.T @ later)
        return by_state, game.loading.T @ later

    rows = (jnp.arange(len(gains)), game.transitions, gains)
    first, slopes = jax.lax.scan(earlier, jnp.zeros((5, len(numbers))), rows, reverse=True)
    return game.start @ first, slopes
