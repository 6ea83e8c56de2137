"""The actor: the networks whose outputs a distribution turns into actions."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.game.actions import Bounds
from brokerjax.networks.encoder import Features
from brokerjax.networks.modules import ACTOR_GAIN, Memory, Network, Perceptron, apply
from brokerjax.networks.settings import NetworkSettings
from brokerjax.networks.weights import Weights

# On an open side, a grid of actions reaches this many typical ones.
_OPEN_REACH = 3


class Heads(NamedTuple):
    """The networks that a distribution needs of the actor."""

    centre: bool = True
    shapes: int = 0  # outputs of the `shape` network
    imitator: bool = False


class ActionSpace(NamedTuple):
    """In network units."""

    limits: Bounds | None
    typical: jax.Array  # an action

    def grid(self, count: int) -> jax.Array:
        """Evenly spaced values of the one action."""
        reach = _OPEN_REACH * self.typical
        low, high = self.limits or (-reach, reach)
        first = jnp.where(jnp.isfinite(low), low, jnp.minimum(high, reach) - 2 * reach)
        last = jnp.where(jnp.isfinite(high), high, jnp.maximum(low, -reach) + 2 * reach)
        return (first + last) / 2 + (last - first) / 2 * jnp.linspace(-1, 1, count)


class Proposal(NamedTuple):
    """What the networks say in some states, in network units. A missing head gives zeros."""

    centre: jax.Array
    shape: jax.Array
    imitated: jax.Array  # the mean and standard deviation of the logged actions
    imitated_std: jax.Array
    space: ActionSpace
    effect_of: Callable[[jax.Array], jax.Array]  # a Q-function's rating of actions there


class Actor(struct.PyTreeNode):
    settings: NetworkSettings = struct.field(pytree_node=False)
    actions: int = struct.field(pytree_node=False)
    heads: Heads = struct.field(pytree_node=False)

    @property
    def _network(self) -> Network:
        return Network(self.settings, self.settings.actor, self.actions, ACTOR_GAIN)

    @property
    def _shape_network(self) -> Perceptron:
        return Perceptron(self.settings, self.heads.shapes)

    def init(self, key: jax.Array, memory: Memory, features: Features) -> Weights:
        weights = Weights(self._network.init(key, memory, features) if self.heads.centre else None)
        if self.heads.shapes:
            shape = self._shape_network.init(jax.random.fold_in(key, 1), features.summary)
            weights = weights.replace(shape=shape)
        if self.heads.imitator:
            imitator = self._network.init(jax.random.fold_in(key, 2), memory, features)
            weights = weights.replace(imitator=imitator, spread=jnp.zeros(()))
        return weights

    def outputs(
        self, weights: Weights, memory: Memory, features: Features
    ) -> tuple[Memory, tuple[jax.Array, jax.Array, jax.Array, jax.Array]]:
        """The next memory, and the first four parts of a `Proposal`."""
        centre = shape = imitated = std = jnp.zeros_like(features.state[..., :1])
        if self.heads.centre:
            memory, centre = apply(self._network, weights.actor, memory, features)
        if self.heads.shapes:
            shape = apply(self._shape_network, weights.shape, features.summary)
        if self.heads.imitator:
            imitated = apply(self._network, weights.imitator, (), features)[1]
            std = jnp.exp(weights.spread)
        return memory, (centre, shape, imitated, std)
