"""The unclipped game as matrices, read off the simulator so that the two cannot drift apart."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.game.dynamics import SHOCK_NAMES, Game, initial_state, step
from brokerjax.game.parameters import RewardForm
from brokerjax.game.rewards import training_reward


class QuadraticGame(NamedTuple):
    """With z = (x, action): x' = F_n z + L shock, and reward zᵀR_n z."""

    transitions: jax.Array  # F, [steps, 5, 6]
    rewards: jax.Array  # R, [steps, 6, 6]; the terminal penalty is part of the last
    loading: jax.Array  # L, [5, shocks]
    start: jax.Array

    @property
    def shock_covariance(self) -> jax.Array:
        return self.loading @ self.loading.T


def quadratic_game(game: Game, form: RewardForm = "terminal") -> QuadraticGame:
    parameters = game.parameters.without_pieces().model_copy(update={"action_limit": None})
    start = initial_state(parameters)
    origin, calm = jnp.zeros(6), jnp.zeros(len(SHOCK_NAMES))

    def move(z: jax.Array, shock: jax.Array, gains: jax.Array) -> jax.Array:
        return step(parameters, gains, start._replace(x=z[:5]), z[5], shock)[0].x

    def reward(z: jax.Array, gains: jax.Array, is_last: jax.Array) -> jax.Array:
        _, outcome = step(parameters, gains, start._replace(x=z[:5]), z[5], calm)
        return training_reward(form, parameters, z[:5], outcome, is_last)

    gains = jnp.asarray(game.informed_gains)
    is_last = jnp.arange(parameters.steps) == parameters.steps - 1
    loading = jax.jacfwd(move, 1)(origin, calm, gains[0])
    return QuadraticGame(
        transitions=jax.vmap(jax.jacfwd(move), (None, None, 0))(origin, calm, gains),
        rewards=jax.vmap(jax.hessian(reward), (None, 0, 0))(origin, gains, is_last) / 2,
        loading=loading,
        start=start.x,
    )
