"""Turning raw observations into network inputs."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.game.books import Books
from brokerjax.game.observation import FULL_INFORMATION, PARTIAL_INFORMATION, Columns
from brokerjax.networks.scales import Scales
from brokerjax.networks.settings import NetworkSettings


class Features(NamedTuple):
    """Groups of inputs of order one, each on the last axis."""

    clock: jax.Array
    state: jax.Array
    urgency: jax.Array  # the speeds that would flatten each inventory in the time left
    exogenous: jax.Array  # the part of `state` that no action can move


def observation_names(settings: NetworkSettings) -> tuple[str, ...]:
    names: tuple[str, ...]
    names = FULL_INFORMATION if settings.information == "full" else PARTIAL_INFORMATION
    if settings.books != "none" and "last_action" not in names:
        names = (*names, "last_action")
    return (*names, "midprice") if settings.midprice else names


def features_of(
    settings: NetworkSettings, scales: Scales, seen: Columns, books: Books | None
) -> Features:
    time_left = jnp.maximum(scales.horizon - seen["time"], 0)
    inventories = [(seen["broker_inventory"], scales.broker_grace)]
    exogenous = [seen["uninformed_flow"] / scales.speed]
    others = [seen["impact"] / scales.impact]
    if settings.information == "full":
        inventories.append((seen["informed_inventory"], scales.informed_grace))
        exogenous.append(seen["signal"] / scales.signal)
    if books is not None:
        others.append(books.last_informed_flow / scales.speed)
        if settings.books == "flow+inventory":
            holding = scales.initial_informed_inventory + books.informed_purchases
            inventories.append((holding, scales.informed_grace))
    elif settings.information == "partial":
        others.append(seen["last_action"] / scales.speed)
    if settings.midprice:
        others.append((seen["midprice"] - scales.initial_price) / scales.price)

    state = jnp.stack([*(q / scales.inventory for q, _ in inventories), *others, *exogenous], -1)
    clock, urgency = [2 * time_left / scales.horizon - 1], state[..., :0]
    if settings.urgency:
        # The last moments matter as much as all the rest, so time also gets a log scale.
        clock.append(1 + jnp.log((time_left + scales.broker_grace) / scales.horizon) / 3)
        urgency = jnp.stack([q / (time_left + grace) for q, grace in inventories], -1)
    return Features(jnp.stack(clock, -1), state, urgency / scales.speed, jnp.stack(exogenous, -1))
