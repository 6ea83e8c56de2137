"""A feed-forward Gaussian actor spelt out number by number, for the fused rollout kernel."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.game.observation import Columns
from brokerjax.networks.features import feature_columns, observation_names
from brokerjax.networks.modules import CORRECTION_SCALE, Layer
from brokerjax.networks.scales import Scales
from brokerjax.networks.settings import NetworkSettings

# Mosaic GPU takes neither Flax's ReLU nor arcsinh.
_ACTIVATIONS = {"tanh": jnp.tanh, "relu": lambda x: jnp.maximum(x, 0)}


def _arcsinh(x: jax.Array) -> jax.Array:
    size = jnp.log(jnp.abs(x) + (x * x + 1) * jax.lax.rsqrt(x * x + 1))
    return jnp.where(x < 0, -size, size)


def _unit(layer: Layer, index: Any, inputs: Sequence[jax.Array]) -> jax.Array:
    return sum((x * layer.kernel[i, index] for i, x in enumerate(inputs)), layer.bias[index])


def _perceptron(layers: Sequence[Layer], activation: Any, inputs: list[jax.Array]) -> jax.Array:
    """Layers go in pairs. Each unit of the first is added to all of the second as soon as it is
    known, so the code grows with a layer's width and not with its square."""
    if len(layers) == 1:
        return _unit(layers[0], 0, inputs)
    first, second, *rest = layers

    def add_unit(index: jax.Array, sums: list[jax.Array]) -> list[jax.Array]:
        unit = activation(_unit(first, index, inputs))
        return [total + unit * second.kernel[index, i] for i, total in enumerate(sums)]

    biases = [0 * inputs[-1] + second.bias[i] for i in range(second.bias.shape[0])]
    sums = jax.lax.fori_loop(0, first.bias.shape[0], add_unit, biases)
    return _perceptron(rest, activation, list(map(activation, sums))) if rest else sums[0]


class KernelActor(struct.PyTreeNode):
    gains: Any  # [decisions, terms], if the actor has that part
    layers: Sequence[Layer]  # empty if it has only that part
    scales: Scales
    std: Any
    action_unit: Any
    settings: NetworkSettings = struct.field(pytree_node=False)

    def action(self, decision: jax.Array, seen: Columns, noise: jax.Array) -> jax.Array:
        seen = {name: seen[name] for name in observation_names(self.settings)}
        clock, state, urgency, _ = feature_columns(self.settings, self.scales, seen, None)
        output = noise * self.std
        if self.gains is not None:
            output += sum(x * self.gains[decision, i] for i, x in enumerate(state + urgency))
        if self.layers:
            inputs = [*clock, *state, *map(_arcsinh, urgency)]
            share = 1 if self.gains is None else CORRECTION_SCALE
            output += share * _perceptron(
                self.layers, _ACTIVATIONS[self.settings.activation], inputs
            )
        return output * self.action_unit
