"""Turning what the broker sees into network inputs."""

from typing import Any, Self

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.games.broker.books import Books, empty_books, update_books
from brokerjax.games.broker.game import SEEN, Broker
from brokerjax.games.broker.scales import Scales, scales_of
from brokerjax.games.observation import Columns
from brokerjax.networks.encoder import LAST_MOMENT, Features, Units, clock_at
from brokerjax.networks.settings import NetworkSettings
from brokerjax.rollout.simulator import twin_difference


def _log_cost_paid(scales: Scales, seen: Columns) -> jax.Array:
    """How dear the last fill was for its speed, against the usual cost. 0 if there was none."""
    paid = jnp.abs(seen["last_premium"]) / (scales.money / (scales.speed * scales.horizon))
    return jnp.log((paid + 1e-10) / (jnp.abs(seen["last_action"]) / scales.speed + 1e-10))


class BrokerEncoder(struct.PyTreeNode):
    scales: Scales
    settings: NetworkSettings = struct.field(pytree_node=False)

    @classmethod
    def of(cls, game: Broker, settings: NetworkSettings) -> Self:
        scales = scales_of(game, with_hint=settings.urgency)
        if not settings.scale_inputs:
            scales = scales._replace(initial_price=game.initial_price)
        return cls(scales, settings)

    @property
    def observation_names(self) -> tuple[str, ...]:
        s = self.settings
        wanted = {
            "last_action": s.books != "none" or s.fills,
            "last_premium": s.fills,
            "price_change": s.midprice,
        }
        extra = (name for name, is_wanted in wanted.items() if is_wanted)
        return tuple(dict.fromkeys([*SEEN[s.information], *extra]))

    @property
    def units(self) -> Units:
        s = self.scales
        return Units(s.horizon, jnp.reshape(s.speed, 1), s.money, s.speed * s.horizon / s.inventory)

    def initial_books(self, paths: int) -> Books | None:
        return None if self.settings.books == "none" else empty_books(paths)

    def _clock(self, time: jax.Array) -> jax.Array:
        horizon, grace = self.scales.horizon, self.scales.broker_grace
        last_moment = LAST_MOMENT if grace is None or self.settings.splines else grace / horizon
        return clock_at(time / horizon, self.settings.splines or self.settings.urgency, last_moment)

    def clock(self, time: jax.Array) -> jax.Array | None:
        return None if self.settings.fills else self._clock(time)

    def encode(self, books: Any, seen: Columns) -> tuple[Books | None, Features]:
        settings, scales = self.settings, self.scales
        if not settings.scale_inputs:
            scales = scales._replace(speed=1, inventory=1, impact=1, signal=1, price=1)
        books = None if settings.books == "none" else update_books(books, seen)
        inventories: list[Any] = [(seen["broker_inventory"], scales.broker_grace)]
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
            origin = 0 if scales.initial_price is None else scales.initial_price
            others.append((origin + seen["price_change"]) / scales.price)

        held = [q / scales.inventory for q, _ in inventories]
        state, clock = jnp.stack([*held, *others, *exogenous], -1), self._clock(seen["time"])
        hints = state[..., :0]
        if settings.urgency:  # the speeds that would flatten each inventory in the time left
            left = jnp.maximum(scales.horizon - seen["time"], 0)
            hints = jnp.stack([q / (left + grace) / scales.speed for q, grace in inventories], -1)
        if settings.fills:  # like time, it sets the weight of everything else
            columns = jnp.broadcast_arrays(
                *jnp.unstack(clock, axis=-1), _log_cost_paid(scales, seen)
            )
            clock = jnp.stack(columns, -1)
        return books, Features(clock, state, hints, jnp.stack(exogenous, -1))

    def twin_gap(self, features: Features) -> jax.Array:
        return twin_difference(features.state[..., 0])
