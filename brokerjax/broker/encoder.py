"""Turning what the broker sees into network inputs."""

from typing import Self

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.broker.game import SEEN, Broker
from brokerjax.broker.inferred_flow import InferredFlow, infer_flow, nothing_inferred
from brokerjax.broker.scales import Scales, scales_of
from brokerjax.broker.settings import Inputs
from brokerjax.game.observation import Columns
from brokerjax.networks.encoder import LAST_MOMENT, Features, Units, clock_at
from brokerjax.networks.settings import NetworkSettings
from brokerjax.rollout.simulator import twin_difference
from brokerjax.settings import PyTree


def _log_cost_paid(scales: Scales, seen: Columns) -> jax.Array:
    """How dear the last fill was for its speed, against the usual cost. 0 if there was none."""
    paid = jnp.abs(seen["last_premium"]) / (scales.money / (scales.speed * scales.horizon))
    return jnp.log((paid + 1e-10) / (jnp.abs(seen["last_action"]) / scales.speed + 1e-10))


class HintedFeatures(Features):
    """With the closed-form liquidation rule: each inventory's urgency, the speed that ends it."""

    hints: jax.Array

    @property
    def terms(self) -> jax.Array:
        return jnp.concatenate([self.state, self.hints], -1)

    @property
    def summary(self) -> jax.Array:
        return jnp.concatenate([super().summary, jnp.arcsinh(self.hints)], -1)

    @property
    def action_origin(self) -> jax.Array:
        return -self.hints[..., :1]


class BrokerEncoder(struct.PyTreeNode):
    scales: Scales
    network: NetworkSettings = struct.field(pytree_node=False)
    inputs: Inputs = struct.field(pytree_node=False)

    @classmethod
    def of(cls, game: Broker, network: NetworkSettings) -> Self:
        inputs = Inputs.model_validate(network.encoder_keys)
        scales = scales_of(game, with_hint=inputs.urgency)
        if not network.scale_inputs:
            scales = scales._replace(initial_price=game.initial_price)
        return cls(scales, network, inputs)

    @property
    def observation_names(self) -> tuple[str, ...]:
        s = self.inputs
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

    def initial_memory(self, paths: int) -> InferredFlow | None:
        return None if self.inputs.books == "none" else nothing_inferred(paths)

    def _clock(self, seen: Columns) -> jax.Array:
        horizon, grace, splines = (
            self.scales.horizon,
            self.scales.broker_grace,
            self.network.splines,
        )
        last_moment = LAST_MOMENT if grace is None or splines else grace / horizon
        clock = clock_at(seen["time"] / horizon, splines or self.inputs.urgency, last_moment)
        if not self.inputs.fills:
            return clock
        # Like time, the cost just paid sets the weight of everything else.
        columns = (*jnp.unstack(clock, axis=-1), _log_cost_paid(self._input_scales, seen))
        return jnp.stack(jnp.broadcast_arrays(*columns), -1)

    @property
    def _input_scales(self) -> Scales:
        raw = self.scales._replace(speed=1, inventory=1, impact=1, signal=1, price=1)
        return self.scales if self.network.scale_inputs else raw

    def encode(
        self, memory: InferredFlow | None, seen: Columns
    ) -> tuple[InferredFlow | None, Features]:
        settings, scales = self.inputs, self._input_scales
        inferred = None if memory is None or settings.books == "none" else infer_flow(memory, seen)
        inventories: list[PyTree] = [(seen["broker_inventory"], scales.broker_grace)]
        exogenous = [seen.get("uninformed_flow", 0 * seen["impact"]) / scales.speed]
        others = [seen["impact"] / scales.impact]
        if settings.information == "full":
            inventories.append((seen["informed_inventory"], scales.informed_grace))
            exogenous.append(seen["signal"] / scales.signal)
        if inferred is not None:
            others.append(inferred.last_informed_flow / scales.speed)
            if settings.books == "flow+inventory":
                holding = scales.initial_informed_inventory + inferred.informed_purchases
                inventories.append((holding, scales.informed_grace))
        elif settings.information != "full":
            others.append(seen["last_action"] / scales.speed)
        if settings.midprice:
            origin = 0 if scales.initial_price is None else scales.initial_price
            others.append((origin + seen["price_change"]) / scales.price)

        held = [q / scales.inventory for q, _ in inventories]
        groups = [jnp.stack(group, -1) for group in ([*held, *others, *exogenous], exogenous)]
        if not settings.urgency:
            return inferred, Features(self._clock(seen), *groups)
        left = jnp.maximum(scales.horizon - seen["time"], 0)
        hints = jnp.stack([q / (left + grace) / scales.speed for q, grace in inventories], -1)
        return inferred, HintedFeatures(self._clock(seen), groups[0], groups[1], hints)

    def twin_gap(self, features: Features) -> jax.Array:
        return twin_difference(features.state[..., 0])
