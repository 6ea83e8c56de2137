"""A linear-quadratic game as matrices, read off its own step so that the two cannot drift apart.

Constant and linear terms come from a last state variable that is always 1.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.game.base import RewardForm
from brokerjax.game.dynamics import Dynamics
from brokerjax.settings import PyTree


class QuadraticGame(NamedTuple):
    """With y = (x, 1) and z = (y, action): y' = F z + L shock, and the mean reward is zᵀR z."""

    transitions: jax.Array  # F, [steps, y, z]
    loadings: jax.Array  # L, [steps, y, shocks]
    rewards: jax.Array  # R, [steps, z, z]; the final reward is part of the last
    start: jax.Array


def step_at_point(
    dynamics: Dynamics, form: RewardForm, number: jax.Array | int, row: PyTree, point: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The next state and the reward at a `point`: a state, an action and a shock end to end."""
    game = dynamics.game
    x, action, shock = jnp.split(point, [len(game.state_names), len(point) - dynamics.shocks])
    state = dynamics.start(shock[:, None])._replace(x=x[:, None])
    unbounded = dynamics.replace(is_bounded=False)
    after, outcome = unbounded.step(number, row, state, action[None], shock[:, None])
    return after.x[:, 0], outcome.reward_in(form, number == game.steps - 1)[0]


def expansion(
    dynamics: Dynamics, form: RewardForm, number: jax.Array | int, row: PyTree
) -> tuple[jax.Array, jax.Array]:
    """The next state and the reward as a linear and a quadratic form in (point, 1)."""
    game = dynamics.game
    origin = jnp.zeros(len(game.state_names) + len(game.action_names) + dynamics.shocks)

    def first_order(point: jax.Array) -> PyTree:
        (after, reward), pull = jax.vjp(
            lambda at: step_at_point(dynamics, form, number, row, at), point
        )
        (gradient,) = pull((jnp.zeros_like(after), jnp.ones_like(reward)))
        return (after, gradient), (after, reward, gradient)

    (slopes, hessian), (after, reward, gradient) = jax.jacfwd(first_order, has_aux=True)(origin)
    quadratic = jnp.block([[hessian, gradient[:, None]], [gradient[None], 2 * reward[None, None]]])
    return jnp.column_stack([slopes, after]), quadratic / 2


def quadratic_game(dynamics: Dynamics, form: RewardForm = "terminal") -> QuadraticGame:
    """The game without its action bounds. It is exact only if probing finds no misfit."""
    game, states = dynamics.game, len(dynamics.game.state_names)
    moves, rewards = jax.vmap(lambda *at: expansion(dynamics, form, *at))(
        jnp.arange(game.steps), dynamics.table
    )
    first_shock = states + len(game.action_names)
    one = first_shock + dynamics.shocks
    z, shocks = (
        jnp.array([*range(states), one, *range(states, first_shock)]),
        slice(first_shock, one),
    )
    moves = jnp.concatenate([moves, jnp.zeros_like(moves[:, :1]).at[..., one].set(1)], 1)
    of_shocks = jnp.trace(rewards[:, shocks, shocks], axis1=1, axis2=2)
    rewards = rewards.at[:, one, one].add(of_shocks)
    start = dynamics.start(jnp.zeros((dynamics.shocks, 1))).x[:, 0]
    return QuadraticGame(
        moves[..., z], moves[..., shocks], rewards[:, z][..., z], jnp.append(start, 1)
    )
