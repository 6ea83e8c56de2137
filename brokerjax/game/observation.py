"""What a broker sees. A policy names the columns it wants and is given no others."""

import jax
import jax.numpy as jnp

from brokerjax.game.dynamics import State
from brokerjax.game.parameters import STATE_NAMES, GameParameters


def observe(
    names: tuple[str, ...], parameters: GameParameters, step_number: jax.Array, state: State
) -> jax.Array:
    """The named quantities in raw units, on the last axis."""
    columns = {
        "time": step_number * parameters.dt,
        "dt": parameters.dt,
        **dict(zip(STATE_NAMES, state.x, strict=True)),
        "midprice": state.midprice,
        "last_action": state.last_action,
        "last_fill_price": state.last_fill_price,
    }
    return jnp.stack([jnp.broadcast_to(columns[name], state.midprice.shape) for name in names], -1)
