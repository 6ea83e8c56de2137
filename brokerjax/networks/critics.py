"""Critics: of the state, or of the state and the action."""

from typing import ClassVar

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.networks.encoder import Features
from brokerjax.networks.modules import ActionValue, Level, Memory, Network, apply
from brokerjax.networks.settings import NetworkSettings
from brokerjax.networks.weights import Weights


class Critic(struct.PyTreeNode):
    settings: NetworkSettings = struct.field(pytree_node=False)
    reward_scale: jax.Array | float = 1.0
    abilities: ClassVar[tuple[str, ...]] = ("value",)

    def init_level(self, key: jax.Array, features: Features) -> Weights:
        """A critic that is fitted to the twins' difference needs a level beside it."""
        return Weights(level=Level(self.settings).init(key, features))

    def level(self, weights: Weights, features: Features) -> jax.Array | float:
        return (
            0.0 if weights.level is None else apply(Level(self.settings), weights.level, features)
        )


class StateCritic(Critic):
    @property
    def _network(self) -> Network:
        return Network(self.settings, self.settings.critic)

    def init(self, key: jax.Array, memory: Memory, features: Features) -> Weights:
        return Weights(critic=self._network.init(key, memory, features))

    def output(
        self, weights: Weights, memory: Memory, features: Features
    ) -> tuple[Memory, jax.Array]:
        """The next memory, and V less the level."""
        memory, output = apply(self._network, weights.critic, memory, features)
        return memory, output[..., 0]


class ActionCritic(Critic):
    """Q(x, a) = V(x) + interval × A(x, a), so that the action's part survives short steps.

    The split is from Tallec et al. 2019 (arXiv:1901.09732). It may be `count` critics.
    """

    interval: jax.Array | float = 0.0  # between decisions in training, as a share of the horizon
    count: int = struct.field(pytree_node=False, default=1)
    abilities: ClassVar[tuple[str, ...]] = ("value", "q_value")

    def init(self, key: jax.Array, features: Features, actions: jax.Array) -> Weights:
        network, keys = ActionValue(self.settings), jax.random.split(key, self.count)
        return Weights(critic=[network.init(own, features, actions) for own in keys])

    def parts(
        self, weights: Weights, features: Features, actions: jax.Array, which: int = 0
    ) -> tuple[jax.Array, jax.Array]:
        """One critic's V and A. `actions` may have more leading axes than `features`."""
        return apply(ActionValue(self.settings), weights.critic[which], features, actions)

    def every_part(
        self, weights: Weights, features: Features, actions: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """Each critic's V and A, on a new first axis."""
        parts = (self.parts(weights, features, actions, which) for which in range(self.count))
        values, effects = zip(*parts, strict=True)
        return jnp.stack(values), jnp.stack(effects)

    def outputs(self, weights: Weights, features: Features, actions: jax.Array) -> jax.Array:
        """Each critic's Q, less the level, on a new first axis."""
        parts = (self.parts(weights, features, actions, which) for which in range(self.count))
        return jnp.stack([value + self.interval * effect for value, effect in parts])
