"""Testing that a game is the linear-quadratic one that its derivatives at zero describe."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.compute.devices import on_host
from brokerjax.compute.programs import on_host_in_float64, program
from brokerjax.exact.quadratic import expansion, step_at_point
from brokerjax.game.actions import action_scales
from brokerjax.game.dynamics import Dynamics
from brokerjax.game.linear import linear_action
from brokerjax.pytrees import as_float32
from brokerjax.settings import PyTree

_LEAST_POINTS = 4096
_TOLERANCE = 1e-6
_PATHS = 32, 1024  # fewest and most
_PATH_OPERATIONS = 2e8
_NUDGE = 3e-7  # of the horizon: a few of float32's roundings


class Misfits(NamedTuple):
    """What left its expansion, at each step."""

    moves: jax.Array  # [steps, variables]
    rewards: jax.Array
    final_rewards: jax.Array  # in that step's states


def _scattered(key: jax.Array, count: int, size: int) -> jax.Array:
    """Points whose coordinates are of any size from 10⁻⁶ to 10⁹."""
    sign_key, size_key = jax.random.split(key)
    sizes = 10 ** jax.random.uniform(size_key, (count, size), minval=-6, maxval=9)
    # In half of them all coordinates are of one size, so that no term hides behind another.
    sizes = jnp.where(jnp.arange(count)[:, None] % 2, sizes, sizes[:, :1])
    return jax.random.normal(sign_key, (count, size)) * sizes


def _strays(found: jax.Array, matrix: jax.Array, points: jax.Array) -> jax.Array:
    """Whether `found` ever differs from a form in (point, 1): linear if it has columns."""

    def form(matrix: jax.Array, z: jax.Array) -> jax.Array:
        return z @ matrix.T if found.ndim == 2 else ((z @ matrix) * z).sum(-1)

    z = jnp.column_stack([points, jnp.ones(len(points))])
    fits = jnp.abs(found - form(matrix, z)) <= _TOLERANCE * form(jnp.abs(matrix), jnp.abs(z))
    return (~fits.T & (jnp.abs(z) < 1e100).all(-1)).any(-1)  # a path may have overflowed


def _misfits(dynamics: Dynamics, rule: jax.Array, manners: PyTree, spreads: PyTree) -> Misfits:
    game, (shares, drifts, jitters) = dynamics.game, manners
    paths, count = len(shares), max(4, -(-_LEAST_POINTS // game.steps))
    variables, actions = len(game.state_names), len(game.action_names)

    def final(x: jax.Array) -> jax.Array:
        return jnp.asarray(game.final_reward(x), float)

    origin = jnp.zeros(variables)
    slope, level = jax.grad(final)(origin)[None], final(origin)[None, None]
    final_form = jnp.block([[jax.hessian(final)(origin), slope.T], [slope, 2 * level]]) / 2

    def at_step(x: jax.Array, rows: PyTree) -> tuple[jax.Array, Misfits]:
        number, row, own_rule, spread = rows
        far_key, near_key = jax.random.split(jax.random.key(number, impl="threefry2x32"))
        noise = jax.random.normal(near_key, (paths, actions + dynamics.shocks))
        action = shares * linear_action(own_rule, x.T) + drifts + jitters * noise[:, :actions]
        near = jnp.hstack([x, action, noise[:, actions:]])
        points = jnp.vstack([near, _scattered(far_key, count, near.shape[1])])
        after, reward = jax.vmap(lambda at: step_at_point(dynamics, "terminal", number, row, at))(
            points
        )
        moves, rewards = expansion(dynamics, "terminal", number, row, spread)
        if spread is not None:
            reward += jnp.abs(points[:, variables : variables + actions]) @ spread
        return after[:paths], Misfits(
            _strays(after, moves, points),
            _strays(reward, rewards, points),
            _strays(jax.vmap(final)(after), final_form, after),
        )

    start = dynamics.start(jnp.zeros((dynamics.shocks, paths))).x.T
    return jax.lax.scan(at_step, start, (jnp.arange(game.steps), dynamics.table, rule, spreads))[1]


def misfit(
    dynamics: Dynamics, rule: np.ndarray | None = None, spreads: np.ndarray | None = None
) -> str | None:
    """Why the game is not linear-quadratic but for its `spreads`, if probing shows that.

    It is probed at scattered points, and along paths that follow `rule` wholly, partly or hardly.
    """
    game, typical, random = dynamics.game, action_scales(dynamics.game), np.random.default_rng(0)
    size = len(game.state_names) + len(typical) + dynamics.shocks
    paths = int(np.clip(_PATH_OPERATIONS / (game.steps * size**2), *_PATHS))
    shares = random.uniform(-0.3, 2, (paths, 1)).clip(0, 1)
    strays = typical * 10 ** random.uniform(-3, 0.3, (2, paths, 1))
    manners = shares, *(strays * random.standard_normal(strays.shape))
    if rule is None:
        rule = np.zeros((game.steps, len(typical), len(game.state_names) + 1))
    found = on_host_in_float64(_misfits)(dynamics, rule, manners, spreads)
    if found.moves.any():
        number, variable = np.argwhere(found.moves)[0]
        return (
            f"at step {number}, `step` does not make the next {game.state_names[variable]} linear "
            "in the state, the action and the shock"
        )
    if found.rewards[:-1].any() or (found.rewards.any() and not found.final_rewards.any()):
        return f"at step {found.rewards.argmax()}, the reward from `step` is not quadratic"
    return "`final_reward` is not quadratic" if found.final_rewards.any() else None


def _every_step(dynamics: Dynamics, point: jax.Array) -> jax.Array:
    def one_step(number: jax.Array, row: PyTree) -> jax.Array:
        return jnp.append(*step_at_point(dynamics, "terminal", number, row, point))

    return jax.vmap(one_step)(jnp.arange(dynamics.game.steps), dynamics.table)


def on_simulators_clock(dynamics: Dynamics) -> Dynamics:
    """Where a threshold in time falls on a step, float64 takes the side that float32 does.

    Both get the same times, but a test such as `1 - time < 0.1` may round either way.
    """
    game, random = dynamics.game, np.random.default_rng(0)
    sizes = [np.ones(len(game.state_names)), action_scales(game), np.ones(dynamics.shocks)]
    point = np.hstack(sizes) * random.uniform(0.5, 1, sum(map(len, sizes)))
    with jax.enable_x64(False), on_host():
        simulated = np.asarray(program(_every_step, brief=True)(*as_float32((dynamics, point))))
    clocks = dynamics.times + _NUDGE * game.horizon * np.array([[0], [-1], [1]])
    solved = [on_host_in_float64(_every_step)(dynamics.replace(times=t), point) for t in clocks]
    with np.errstate(invalid="ignore"):
        gaps = np.nansum(np.abs(np.array(solved) - simulated), -1)
    gaps[1:] *= 20  # a smooth change with time is no reason to move
    return dynamics.replace(times=np.choose(np.append(gaps.argmin(0), 0), clocks))
