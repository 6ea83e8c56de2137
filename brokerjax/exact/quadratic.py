"""A linear-quadratic game as matrices, read off its own step so that the two cannot drift apart.

Constant and linear terms come from a last state variable that is always 1.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.game.base import RewardForm
from brokerjax.game.dynamics import Dynamics
from brokerjax.settings import PyTree

_BESIDE = 1e-100  # an action just beside a spread's kink, in float64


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


def _in_actions(dynamics: Dynamics, values: jax.Array | float) -> jax.Array:
    """The point whose actions have these values, and whose other entries are zero."""
    game = dynamics.game
    actions = jnp.broadcast_to(values, len(game.action_names))
    return jnp.pad(actions, (len(game.state_names), dynamics.shocks))


def spreads_of(dynamics: Dynamics) -> jax.Array:
    """What each |action| costs, [steps, actions]: half the jump in the reward's slope at zero."""
    game = dynamics.game

    def at_step(number: jax.Array, row: PyTree) -> jax.Array:
        slope = jax.grad(lambda at: step_at_point(dynamics, "terminal", number, row, at)[1])
        below, above = jax.vmap(slope)(_in_actions(dynamics, _BESIDE) * jnp.array([[-1], [1]]))
        return (below - above)[len(game.state_names) :][: len(game.action_names)] / 2

    spreads = jax.vmap(at_step)(jnp.arange(game.steps), dynamics.table)
    return jnp.where(jnp.abs(spreads) < _BESIDE**0.5, 0, spreads)


def expansion(
    dynamics: Dynamics,
    form: RewardForm,
    number: jax.Array | int,
    row: PyTree,
    spread: jax.Array | None = None,
) -> tuple[jax.Array, jax.Array]:
    """The next state and the reward but for a `spread`, as forms in (point, 1)."""
    origin = _in_actions(dynamics, 0.0 if spread is None else _BESIDE)

    def first_order(point: jax.Array) -> PyTree:
        (after, reward), pull = jax.vjp(
            lambda at: step_at_point(dynamics, form, number, row, at), point
        )
        (gradient,) = pull((jnp.zeros_like(after), jnp.ones_like(reward)))
        return (after, gradient), (after, reward, gradient)

    (slopes, hessian), (after, reward, gradient) = jax.jacfwd(first_order, has_aux=True)(origin)
    if spread is not None:
        gradient += _in_actions(dynamics, spread)
    quadratic = jnp.block([[hessian, gradient[:, None]], [gradient[None], 2 * reward[None, None]]])
    return jnp.column_stack([slopes, after]), quadratic / 2


def quadratic_game(
    dynamics: Dynamics, form: RewardForm = "terminal", spreads: jax.Array | None = None
) -> QuadraticGame:
    """The game without its bounds and `spreads`. It is exact only if probing finds no misfit."""
    game, states = dynamics.game, len(dynamics.game.state_names)
    moves, rewards = jax.vmap(lambda *at: expansion(dynamics, form, *at))(
        jnp.arange(game.steps), dynamics.table, spreads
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
