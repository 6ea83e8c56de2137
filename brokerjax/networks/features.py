"""Turning raw observations into network inputs."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.game.books import Books
from brokerjax.game.observation import SEEN, Columns
from brokerjax.networks.scales import Scales
from brokerjax.networks.settings import NetworkSettings


class Features(NamedTuple):
    """Groups of inputs of order one, each on the last axis."""

    clock: jax.Array
    state: jax.Array
    urgency: jax.Array  # the speeds that would flatten each inventory in the time left
    exogenous: jax.Array  # the part of `state` that no action can move


def observation_names(settings: NetworkSettings) -> tuple[str, ...]:
    wanted = {
        "last_action": settings.books != "none" or settings.fills,
        "last_premium": settings.fills,
        "price_change": settings.midprice,
    }
    extra = (name for name, is_wanted in wanted.items() if is_wanted)
    return tuple(dict.fromkeys([*SEEN[settings.information], *extra]))


def _log_cost_paid(scales: Scales, seen: Columns) -> jax.Array:
    """How dear the last fill was for its speed, against the usual cost. 0 if there was none."""
    paid = jnp.abs(seen["last_premium"]) / (scales.money / (scales.speed * scales.horizon))
    return jnp.log((paid + 1e-10) / (jnp.abs(seen["last_action"]) / scales.speed + 1e-10))


def clock_columns(settings: NetworkSettings, scales: Scales, time: jax.Array) -> list[jax.Array]:
    time_left = jnp.maximum(scales.horizon - time, 0)
    # The last moments matter as much as all the rest, so time also gets a log scale.
    log_time = 1 + jnp.log((time_left + scales.broker_grace) / scales.horizon) / 3
    return [2 * time_left / scales.horizon - 1, *([log_time] if settings.urgency else [])]


def features_of(
    settings: NetworkSettings, scales: Scales, seen: Columns, books: Books | None
) -> Features:
    time_left = jnp.maximum(scales.horizon - seen["time"], 0)
    inventories = [(seen["broker_inventory"], scales.broker_grace)]
    exogenous = [seen.get("uninformed_flow", 0 * seen["impact"]) / scales.speed]
    others = [seen["impact"] / scales.impact]
    if settings.information == "full":
        inventories.append((seen["informed_inventory"], scales.informed_grace))
        exogenous.append(seen["signal"] / scales.signal)
    if books is not None:
        others.append(books.last_informed_flow / scales.speed)
        if settings.books == "flow+inventory":
            holding = scales.initial_informed_inventory + books.informed_purchases
            inventories.append((holding, scales.informed_grace))
    elif settings.information != "full":
        others.append(seen["last_action"] / scales.speed)
    if settings.midprice:
        others.append(seen["price_change"] / scales.price)

    state = [*(q / scales.inventory for q, _ in inventories), *others, *exogenous]
    clock, urgency = clock_columns(settings, scales, seen["time"]), []
    if settings.urgency:
        urgency = [q / (time_left + grace) / scales.speed for q, grace in inventories]
    if settings.fills:  # like time, it sets the weight of everything else
        clock = list(jnp.broadcast_arrays(*clock, _log_cost_paid(scales, seen)))
    groups = (clock, state, urgency, exogenous)
    nothing = jnp.zeros((*seen["impact"].shape, 0), seen["impact"].dtype)
    return Features(*(jnp.stack(group, -1) if group else nothing for group in groups))
