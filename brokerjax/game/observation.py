"""What a broker sees. A policy names the columns it wants and is given no others."""

from typing import Any

import jax
import jax.numpy as jnp

from brokerjax.game.dynamics import State
from brokerjax.game.parameters import STATE_NAMES, GameParameters

Columns = dict[str, jax.Array]

# What is seen at each level of information.
SEEN = {
    "full": ("time", "dt", *STATE_NAMES),
    "partial": ("time", "dt", "broker_inventory", "impact", "uninformed_flow", "last_action"),
    "summed": ("time", "dt", "broker_inventory", "impact", "last_action"),
}
_PRICES = ("midprice", "price_change", "last_fill_price", "last_premium")
ALL_NAMES = (*SEEN["full"], "last_action", *_PRICES)


def observable(parameters: GameParameters, step_number: jax.Array, state: State) -> dict[str, Any]:
    return {
        "time": step_number * parameters.dt,
        "dt": parameters.dt,
        **dict(zip(STATE_NAMES, state.x, strict=True)),
        "midprice": parameters.initial_price + state.price_change,
        "price_change": state.price_change,
        "last_action": state.last_action,
        "last_fill_price": parameters.initial_price + state.last_fill_change,
        "last_premium": state.last_premium,
    }


def fields_behind(names: tuple[str, ...]) -> list[str]:
    """The fields of `State` that feed back, through the market or a policy that sees `names`."""
    sources = {"midprice": "price_change", "last_fill_price": "last_fill_change"}
    wanted = {"x", "hidden", *(sources.get(name, name) for name in names)}
    return [field for field in State._fields if field in wanted]


def observe(
    names: tuple[str, ...], parameters: GameParameters, step_number: jax.Array, state: State
) -> jax.Array:
    """The named quantities in raw units, on the last axis."""
    columns = observable(parameters, step_number, state)
    return jnp.stack([jnp.broadcast_to(columns[name], state.cash.shape) for name in names], -1)


def by_name(names: tuple[str, ...], observation: jax.Array, lockstep: bool) -> Columns:
    """Split an observation of shape [..., paths, names] into its columns.

    Paths in `lockstep` share one clock, so whatever depends on time alone is computed once.
    """
    columns = {name: observation[..., index] for index, name in enumerate(names)}
    return {**columns, "time": columns["time"][..., :1]} if lockstep else columns


def step_at(time: jax.Array, dt: float, steps: int) -> jax.Array:
    """The step of a grid that `time` falls in, allowing for float32 rounding."""
    return jnp.clip(jnp.floor(time / dt + 0.25).astype(int), 0, steps - 1)
