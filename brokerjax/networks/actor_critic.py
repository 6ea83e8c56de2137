"""A Gaussian actor, with or without a critic, packaged as a policy."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.game.books import Books, empty_books, update_books
from brokerjax.game.dynamics import clip_action
from brokerjax.game.observation import Columns, by_name
from brokerjax.networks.features import Features, features_of, observation_names
from brokerjax.networks.modules import Level, Network, initial_memory
from brokerjax.networks.scales import Scales
from brokerjax.networks.settings import NetworkSettings
from brokerjax.rollout.policy import LinearPolicy


class Carry(NamedTuple):
    books: Books | None
    actor_memory: Any
    critic_memory: Any


class Actor(struct.PyTreeNode):
    """Everything needed to trade: weights, input scaling, the limit and any base policy.

    Methods that take `features` work on sequences, [time, ..., paths], in network units.
    """

    weights: dict[str, Any]
    scales: Scales
    action_limit: float | None
    base: LinearPolicy | None
    settings: NetworkSettings = struct.field(pytree_node=False)
    lockstep: bool = struct.field(pytree_node=False, default=True)

    @property
    def observation_names(self) -> tuple[str, ...]:
        return observation_names(self.settings)

    @property
    def action_unit(self) -> float:
        return self.scales.speed if self.settings.scale_outputs else 1.0

    def initial_carry(self, paths: int) -> Carry:
        books = None if self.settings.books == "none" else empty_books(paths)
        return Carry(books, *[initial_memory(self.settings, paths)] * 2)

    def initialised(self, key: jax.Array) -> Self:
        """A copy with fresh weights."""
        carry, features = self._blank_inputs()
        network = Network(self.settings, self.settings.actor)
        return self.replace(weights={"actor": network.init(key, carry.actor_memory, features)})

    def _blank_inputs(self) -> tuple[Carry, Features]:
        carry = self.initial_carry(1)
        return carry, self.perceive(carry.books, jnp.ones((1, 1, len(self.observation_names))))[1]

    def _columns(self, observation: jax.Array) -> Columns:
        return by_name(self.observation_names, observation, self.lockstep)

    def perceive(self, books: Books | None, observation: jax.Array) -> tuple[Any, Features]:
        seen = self._columns(observation)
        books = None if books is None else update_books(books, seen)
        return books, features_of(self.settings, self.scales, seen, books)

    def base_action(self, observation: jax.Array) -> jax.Array:
        if self.base is None:
            return jnp.zeros(observation.shape[:-1])
        return self.base.action(self._columns(observation))

    def actor_output(self, memory: Any, features: Features) -> tuple[Any, jax.Array]:
        network = Network(self.settings, self.settings.actor)
        return network.apply(self.weights["actor"], memory, features)  # type: ignore[return-value]

    def _next_critic_memory(self, memory: Any, features: Features) -> Any:
        return memory

    def unclipped_action(self, carry: Carry, observation: jax.Array) -> tuple[Carry, jax.Array]:
        books, features = self.perceive(carry.books, observation)
        features = one_step(features)
        actor_memory, output = self.actor_output(carry.actor_memory, features)
        carry = Carry(books, actor_memory, self._next_critic_memory(carry.critic_memory, features))
        return carry, self.base_action(observation) + output[0] * self.action_unit

    def act(self, carry: Carry, observation: jax.Array) -> tuple[Carry, jax.Array]:
        carry, action = self.unclipped_action(carry, observation)
        return carry, clip_action(action, self.action_limit)


class ActorCritic(Actor):
    """An actor that explores with Gaussian noise, and its critic."""

    log_std: jax.Array | float = 0.0  # in network units
    reward_scale: float = 1.0

    @property
    def value_unit(self) -> float:
        """The money that one unit of the critic's output stands for."""
        return (self.scales.money if self.settings.scale_outputs else 1.0) / self.reward_scale

    def with_fresh_critic(self, key: jax.Array, separate_level: bool) -> Self:
        carry, features = self._blank_inputs()
        critic_key, level_key = jax.random.split(key)
        network = Network(self.settings, self.settings.critic)
        fresh = {"critic": network.init(critic_key, carry.critic_memory, features)}
        if separate_level:
            fresh["level"] = Level(self.settings).init(level_key, features)
        return self.replace(weights={**self.weights, **fresh})

    def critic_output(self, memory: Any, features: Features) -> tuple[Any, jax.Array]:
        network = Network(self.settings, self.settings.critic)
        return network.apply(self.weights["critic"], memory, features)  # type: ignore[return-value]

    def level_output(self, features: Features) -> Any:
        if "level" not in self.weights:
            return 0.0
        return Level(self.settings).apply(self.weights["level"], features)

    def _next_critic_memory(self, memory: Any, features: Features) -> Any:
        return self.critic_output(memory, features)[0]

    def value(self, carry: Carry, observation: jax.Array) -> jax.Array:
        features = one_step(self.perceive(carry.books, observation)[1])
        _, output = self.critic_output(carry.critic_memory, features)
        return (output + self.level_output(features))[0] * self.value_unit

    def explore(
        self, carry: Carry, observation: jax.Array, noise: jax.Array
    ) -> tuple[Carry, jax.Array]:
        """The unclipped action for standard normal `noise`."""
        carry, mean = self.unclipped_action(carry, observation)
        return carry, mean + noise * (jnp.exp(self.log_std) * self.action_unit)

    def sample(
        self, carry: Carry, observation: jax.Array, key: jax.Array
    ) -> tuple[Carry, jax.Array]:
        noise = jax.random.normal(key, observation.shape[:-1])
        carry, action = self.explore(carry, observation, noise)
        return carry, clip_action(action, self.action_limit)


def one_step(features: Features) -> Features:
    """The features as sequences of length one."""
    return Features(*(group[None] for group in features))
