"""What a policy sees. It names the columns it wants and is given no others."""

import jax
import jax.numpy as jnp

from brokerjax.game.dynamics import Dynamics, State
from brokerjax.pytrees import row_of

Columns = dict[str, jax.Array]


def observable(dynamics: Dynamics, number: jax.Array | int, state: State) -> Columns:
    timing = {"time": row_of(dynamics.times, number), "dt": jnp.asarray(dynamics.game.dt)}
    return timing | dynamics.observable(state)


def observe(
    names: tuple[str, ...], dynamics: Dynamics, number: jax.Array | int, state: State
) -> jax.Array:
    """The named quantities in raw units, on the last axis."""
    columns = observable(dynamics, number, state)
    return jnp.stack([jnp.broadcast_to(columns[name], state.x.shape[1:]) for name in names], -1)


def by_name(names: tuple[str, ...], observation: jax.Array, lockstep: bool) -> Columns:
    """Split an observation of shape [..., paths, names] into its columns.

    Paths in `lockstep` share one clock, so whatever depends on time alone is computed once.
    """
    columns = {name: observation[..., index] for index, name in enumerate(names)}
    return {**columns, "time": columns["time"][..., :1]} if lockstep else columns


def step_at(time: jax.Array, dt: float, steps: int) -> jax.Array:
    """The step of a grid that `time` falls in, allowing for float32 rounding."""
    return jnp.clip(jnp.floor(time / dt + 0.25).astype(int), 0, steps - 1)
