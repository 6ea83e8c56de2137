"""Critics: of the state, or of the state and the action. Their weights are the policy's."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.games.actions import clip
from brokerjax.networks.encoder import Features
from brokerjax.networks.modules import ActionValue, Level, Memory, Network
from brokerjax.networks.policy import Carry, NetworkPolicy, Weights, one_step


def value_unit(policy: NetworkPolicy) -> Any:
    """The money that one unit of the critic's output stands for."""
    money = policy.encoder.units.money if policy.settings.scale_outputs else 1.0
    return money if policy.critic is None else money / policy.critic.reward_scale


def fresh_level(policy: NetworkPolicy, key: jax.Array) -> Weights:
    """A critic that is fitted to the twins' difference needs a level beside it."""
    return {"level": Level(policy.settings).init(key, policy.example_inputs()[1])}


def level_output(policy: NetworkPolicy, features: Features) -> Any:
    if "level" not in policy.weights:
        return 0.0
    return Level(policy.settings).apply(policy.weights["level"], features)


def executed(policy: NetworkPolicy, actions: jax.Array) -> jax.Array:
    """Actions in network units, as the game would clip them."""
    return clip(actions, policy.limits)


class StateCritic(struct.PyTreeNode):
    reward_scale: jax.Array | float = 1.0

    @property
    def abilities(self) -> tuple[str, ...]:
        return ("value",)

    def fresh(self, policy: NetworkPolicy, key: jax.Array) -> Weights:
        carry, features = policy.example_inputs()
        network = Network(policy.settings, policy.settings.critic)
        return {"critic": network.init(key, carry.critic_memory, features)}

    def output(
        self, policy: NetworkPolicy, memory: Memory, features: Features
    ) -> tuple[Memory, jax.Array]:
        network = Network(policy.settings, policy.settings.critic)
        memory, output = network.apply(policy.weights["critic"], memory, features)
        return memory, output[..., 0]  # type: ignore[index]

    def next_memory(self, policy: NetworkPolicy, memory: Memory, features: Features) -> Memory:
        return self.output(policy, memory, features)[0] if policy.settings.lstm else memory

    def estimate(
        self, policy: NetworkPolicy, carry: Carry, observation: jax.Array, action: jax.Array | None
    ) -> jax.Array:
        features = one_step(policy.perceive(carry.books, observation)[1])
        _, output = self.output(policy, carry.critic_memory, features)
        return (output + level_output(policy, features))[0] * value_unit(policy)


class ActionCritic(struct.PyTreeNode):
    """Q(x, a) = V(x) + interval × A(x, a), so that the action's part survives short steps.

    The split is from Tallec et al. 2019 (arXiv:1901.09732). It may be `count` critics.
    """

    interval: jax.Array | float  # between decisions in training, as a share of the horizon
    count: int = struct.field(pytree_node=False, default=1)
    reward_scale: jax.Array | float = 1.0

    @property
    def abilities(self) -> tuple[str, ...]:
        return ("value", "q_value")

    def fresh(self, policy: NetworkPolicy, key: jax.Array) -> Weights:
        features, network = policy.example_inputs()[1], ActionValue(policy.settings)
        actions = jnp.zeros((1, 1, len(policy.action_unit)))
        keys = jax.random.split(key, self.count)
        return {"critic": [network.init(own, features, actions) for own in keys]}

    def parts(
        self, policy: NetworkPolicy, features: Features, actions: jax.Array, which: int = 0
    ) -> Any:
        """V and A. `actions` may have more leading axes than `features`."""
        return ActionValue(policy.settings).apply(
            policy.weights["critic"][which], features, actions
        )

    def outputs(self, policy: NetworkPolicy, features: Features, actions: jax.Array) -> jax.Array:
        """Each critic's Q, less the level, on a new first axis."""
        parts = (self.parts(policy, features, actions, which) for which in range(self.count))
        return jnp.stack([value + self.interval * effect for value, effect in parts])

    def effects_on_grid(
        self, policy: NetworkPolicy, features: Features, count: int, which: int = 0
    ) -> jax.Array:
        """One critic's A for each value of the one action, on a new first axis."""
        grid = jnp.expand_dims(policy.grid(count), range(1, features.state.ndim + 1))
        return self.parts(policy, features, grid, which)[1]

    def next_memory(self, policy: NetworkPolicy, memory: Memory, features: Features) -> Memory:
        return memory

    def estimate(
        self, policy: NetworkPolicy, carry: Carry, observation: jax.Array, action: jax.Array | None
    ) -> jax.Array:
        """`action` is played for one step of the observed `dt`."""
        features = one_step(policy.perceive(carry.books, observation)[1])
        own = policy.choose((), features)[1]
        other = own if action is None else jnp.zeros_like(own) + action / policy.action_unit
        tried = executed(policy, jnp.stack([own, other]))
        value, (own_effect, effect) = self.parts(policy, features, tried)
        step = policy.columns(observation)["dt"] / policy.encoder.units.horizon
        q = value + self.interval * own_effect + step * (effect - own_effect)
        return (q + level_output(policy, features))[0] * value_unit(policy)
