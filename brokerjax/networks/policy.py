"""A policy made of an encoder, an actor, a distribution and perhaps a critic."""

from typing import Generic, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.errors import InputError
from brokerjax.game.actions import Bounds, clip
from brokerjax.game.observation import Columns
from brokerjax.networks.actor import ActionSpace, Actor, Proposal
from brokerjax.networks.critics import ActionCritic, Critic, StateCritic
from brokerjax.networks.distributions import Distribution
from brokerjax.networks.encoder import Encoder, Features
from brokerjax.networks.modules import Memory, initial_memory
from brokerjax.networks.weights import Weights
from brokerjax.rollout.policy import LinearPolicy, Policy
from brokerjax.settings import PyTree

D = TypeVar("D", bound=Distribution, covariant=True)
C = TypeVar("C", bound=Critic | None, covariant=True)


class Carry(NamedTuple):
    encoder_memory: PyTree
    actor_memory: Memory
    critic_memory: Memory


class NetworkPolicy(Policy, Generic[D, C]):
    """Methods that take `features` work on sequences, [time, ..., paths], in network units."""

    encoder: Encoder
    actor: Actor
    distribution: D
    critic: C
    bounds: Bounds | None
    base: LinearPolicy | None = None  # a frozen rule, to which the actor adds
    weights: Weights = Weights()

    @property
    def observation_names(self) -> tuple[str, ...]:
        return self.encoder.observation_names

    @property
    def abilities(self) -> tuple[str, ...]:
        judging = () if self.critic is None else self.critic.abilities
        return (*judging, *("sample",) * self.distribution.can_sample)

    @property
    def action_unit(self) -> jax.Array:
        """What one unit of the actor's output stands for, [actions]."""
        typical = jnp.asarray(self.encoder.units.action)
        return typical if self.actor.settings.scale_outputs else jnp.ones_like(typical)

    @property
    def value_unit(self) -> jax.Array | float:
        """The money that one unit of the critic's output stands for."""
        money = self.encoder.units.money if self.actor.settings.scale_outputs else 1.0
        return money if self.critic is None else money / self.critic.reward_scale

    @property
    def space(self) -> ActionSpace:
        limits = self.bounds and Bounds(*(side / self.action_unit for side in self.bounds))
        return ActionSpace(limits, self.encoder.units.action / self.action_unit)

    def executed(self, actions: jax.Array) -> jax.Array:
        """Actions in network units, as the game would clip them."""
        return clip(actions, self.space.limits)

    def initialised(self, key: jax.Array) -> Self:
        """A copy with fresh weights for the actor."""
        carry, features = self.example_inputs()
        return self.replace(weights=self.actor.init(key, carry.actor_memory, features))

    def with_distribution(self, **changes: jax.Array | float) -> Self:
        return self.replace(distribution=self.distribution.replace(**changes))

    def initial_carry(self, paths: int) -> Carry:
        memory = initial_memory(self.actor.settings, paths)
        return Carry(self.encoder.initial_memory(paths), memory, memory)

    def example_inputs(self, paths: int = 1) -> tuple[Carry, Features]:
        carry, seen = self.initial_carry(paths), jnp.ones((1, paths, len(self.observation_names)))
        return carry, self.encode(carry.encoder_memory, seen)[1]

    def encode(self, memory: PyTree, observation: jax.Array) -> tuple[PyTree, Features]:
        memory, features = self.encoder.encode(memory, self.columns(observation))
        limit = self.actor.settings.input_limit
        return memory, features if limit is None else features.compressed(limit)

    def base_action(self, observation: jax.Array) -> jax.Array | float:
        return 0.0 if self.base is None else self.base.action(self.columns(observation))

    def propose(self, features: Features, memory: Memory = ()) -> tuple[Memory, Proposal]:
        def effect_of(actions: jax.Array) -> jax.Array:
            assert isinstance(self.critic, ActionCritic)
            return self.critic.parts(self.weights, features, actions)[1]

        memory, outputs = self.actor.outputs(self.weights, memory, features)
        return memory, Proposal(*outputs, self.space, effect_of)

    def choose(self, features: Features, noise: jax.Array | None = None) -> jax.Array:
        """The action of a policy without an LSTM, before it is clipped."""
        return self.distribution.choose(self.propose(features)[1], noise)

    def explore(
        self, carry: Carry, observation: jax.Array, noise: jax.Array | None
    ) -> tuple[Carry, jax.Array]:
        encoder_memory, features = self.encode(carry.encoder_memory, observation)
        features, critic_memory = features.as_sequence(), carry.critic_memory
        actor_memory, proposal = self.propose(features, carry.actor_memory)
        if critic_memory and isinstance(self.critic, StateCritic):
            critic_memory = self.critic.output(self.weights, critic_memory, features)[0]
        action = self.distribution.choose(proposal, noise)[0] * self.action_unit
        carry = Carry(encoder_memory, actor_memory, critic_memory)
        return carry, self.base_action(observation) + action

    def act(self, carry: Carry, observation: jax.Array) -> tuple[Carry, jax.Array]:
        carry, action = self.explore(carry, observation, None)
        return carry, clip(action, self.bounds)

    def propose_action(self, carry: Carry, observation: jax.Array) -> tuple[Carry, jax.Array]:
        return self.explore(carry, observation, None)

    def sample(
        self, carry: Carry, observation: jax.Array, key: jax.Array
    ) -> tuple[Carry, jax.Array]:
        noise = jax.random.normal(key, (len(observation), self.actor.actions))
        carry, action = self.explore(carry, observation, noise)
        return carry, clip(
            action + self.distribution.jitter * self.action_unit * noise, self.bounds
        )

    def value(self, carry: Carry, observation: jax.Array) -> jax.Array:
        if not isinstance(critic := self.critic, StateCritic):
            return self.q_value(carry, observation, None)
        features = self.encode(carry.encoder_memory, observation)[1].as_sequence()
        _, output = critic.output(self.weights, carry.critic_memory, features)
        return (output + critic.level(self.weights, features))[0] * self.value_unit

    def q_value(self, carry: Carry, observation: jax.Array, action: jax.Array | None) -> jax.Array:
        """`action` is played for one step of the observed `dt`. None is the policy's own."""
        critic = self.critic
        assert isinstance(critic, ActionCritic)
        features = self.encode(carry.encoder_memory, observation)[1].as_sequence()
        own = self.choose(features)
        other = own if action is None else jnp.zeros_like(own) + action / self.action_unit
        tried = self.executed(jnp.stack([own, other]))
        value, (own_effect, effect) = critic.parts(self.weights, features, tried)
        step = self.columns(observation)["dt"] / self.encoder.units.horizon
        q = value + critic.interval * own_effect + step * (effect - own_effect)
        return (q + critic.level(self.weights, features))[0] * self.value_unit

    def within(self, bounds: Bounds | None) -> Self:
        if not self.distribution.spans_bounds:
            return self.replace(bounds=bounds)
        (low, high), own = bounds or (-np.inf, np.inf), self.bounds
        if own and (np.any(np.float32(low) < own.low) or np.any(np.float32(high) > own.high)):
            raise InputError(
                f"This policy can only choose actions within its own limit, from {own.low.min():g} "
                f"to {own.high.max():g}. Train a new one for a wider limit."
            )
        return self

    def measures(
        self, carry: Carry, observation: jax.Array, action: jax.Array, truth: Columns
    ) -> dict[str, jax.Array]:
        if self.base is None:
            return {}
        base = clip(jnp.asarray(self.base_action(observation)), self.bounds)
        return {"largest_correction": jnp.abs(action - base).max(-1)}
