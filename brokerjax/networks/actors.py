"""Actors packaged as policies: deterministic, or exploring."""

from typing import Any, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.game.books import Books, empty_books, update_books
from brokerjax.game.dynamics import clip_action
from brokerjax.game.observation import Columns, by_name
from brokerjax.networks.distributions import Gaussian, Softmax, Squashed
from brokerjax.networks.features import Features, clock_columns, features_of, observation_names
from brokerjax.networks.modules import (
    Network,
    Perceptron,
    gains_at,
    initial_memory,
    summarise,
)
from brokerjax.networks.scales import Scales
from brokerjax.networks.settings import DistributionForm, NetworkSettings
from brokerjax.rollout.policy import LinearPolicy

# Without an action limit, a grid of speeds reaches this many typical speeds each way.
_UNLIMITED_REACH = 3
# A network may move the log standard deviation this far from its schedule.
_LOG_STD_REACH = 3


class Carry(NamedTuple):
    books: Books | None
    actor_memory: Any
    critic_memory: Any


def one_step(features: Features) -> Features:
    """The features as sequences of length one."""
    return Features(*(group[None] for group in features))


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
    gains_now: jax.Array | None = None  # a row of `timetable`, which spares a step their network

    @property
    def observation_names(self) -> tuple[str, ...]:
        return observation_names(self.settings)

    @property
    def action_unit(self) -> float:
        return self.scales.speed if self.settings.scale_outputs else 1.0

    @property
    def limit(self) -> float | None:
        """The action limit in network units."""
        return None if self.action_limit is None else self.action_limit / self.action_unit

    def initial_carry(self, paths: int) -> Carry:
        books = None if self.settings.books == "none" else empty_books(paths)
        return Carry(books, *[initial_memory(self.settings, paths)] * 2)

    def initialised(self, key: jax.Array) -> Self:
        """A copy with a fresh actor."""
        carry, features = self.blank_inputs()
        network = Network(self.settings, self.settings.actor)
        return self.including(actor=network.init(key, carry.actor_memory, features))

    def including(self, **weights: Any) -> Self:
        return self.replace(weights={**self.weights, **weights})

    def blank_inputs(self, paths: int = 1) -> tuple[Carry, Features]:
        carry, seen = self.initial_carry(paths), jnp.ones((1, paths, len(self.observation_names)))
        return carry, self.perceive(carry.books, seen)[1]

    def _columns(self, observation: jax.Array) -> Columns:
        return by_name(self.observation_names, observation, self.lockstep)

    def perceive(self, books: Books | None, observation: jax.Array) -> tuple[Any, Features]:
        seen = self._columns(observation)
        books = update_books(books, seen) if books and self.settings.books != "none" else None
        return books, features_of(self.settings, self.scales, seen, books)

    def base_action(self, observation: jax.Array) -> jax.Array:
        if self.base is None:
            return jnp.zeros(observation.shape[:-1])
        return self.base.action(self._columns(observation))

    def timetable(self, decisions: int) -> jax.Array | None:
        """The gains at evenly spaced decisions, if they depend on time alone."""
        s = self.settings
        if s.actor == "mlp" or s.fills or "actor" not in self.weights:
            return None
        time = jnp.arange(decisions) * (self.scales.horizon / decisions)
        return gains_at(
            s, self.weights["actor"], jnp.stack(clock_columns(s, self.scales, time), -1)
        )

    def actor_output(self, memory: Any, features: Features) -> tuple[Any, jax.Array]:
        network = Network(self.settings, self.settings.actor)
        return network.apply(self.weights["actor"], memory, features, self.gains_now)  # type: ignore[return-value]

    def choose(
        self, memory: Any, features: Features, noise: jax.Array | None = None
    ) -> tuple[Any, jax.Array]:
        """The next memory and the action: a draw, if the actor explores and `noise` is given."""
        return self.actor_output(memory, features)

    def _next_critic_memory(self, memory: Any, features: Features) -> Any:
        return memory

    def explore(
        self, carry: Carry, observation: jax.Array, noise: jax.Array | None
    ) -> tuple[Carry, jax.Array]:
        """The unclipped action for standard normal `noise`."""
        books, features = self.perceive(carry.books, observation)
        features = one_step(features)
        actor_memory, output = self.choose(carry.actor_memory, features, noise)
        carry = Carry(books, actor_memory, self._next_critic_memory(carry.critic_memory, features))
        return carry, self.base_action(observation) + output[0] * self.action_unit

    def act(self, carry: Carry, observation: jax.Array) -> tuple[Carry, jax.Array]:
        carry, action = self.explore(carry, observation, None)
        return carry, clip_action(action, self.action_limit)


class StochasticActor(Actor):
    """An actor that explores. Its `shape` network, if any, sets how its actions are spread."""

    log_std: jax.Array | float = 0.0  # in network units
    form: DistributionForm | Literal["squashed"] = struct.field(False, default="gaussian")
    speed_count: int = struct.field(pytree_node=False, default=0)

    @property
    def speeds(self) -> jax.Array:
        """The grid of actions, in network units."""
        typical = self.scales.speed / self.action_unit
        reach = _UNLIMITED_REACH * typical if self.limit is None else self.limit
        return reach * jnp.linspace(-1, 1, self.speed_count)

    def _shape_network(self) -> Perceptron:
        return Perceptron(self.settings, self.speed_count if self.form == "softmax" else 1)

    def initialised(self, key: jax.Array) -> Self:
        policy = super().initialised(key)
        if self.form == "gaussian":
            return policy
        inputs = summarise(self.blank_inputs()[1])
        return policy.including(
            shape=self._shape_network().init(jax.random.fold_in(key, 1), inputs)
        )

    def distribution(self, memory: Any, features: Features) -> tuple[Any, Any]:
        memory, centre = self.actor_output(memory, features)
        std = jnp.exp(self.log_std)
        if self.form == "gaussian":
            return memory, Gaussian(centre, std)
        shape: Any = self._shape_network().apply(self.weights["shape"], summarise(features))
        if self.form == "softmax":
            # A bell around the actor's output tells the free logits that speeds have an order.
            bell = (centre[..., None] - self.speeds / 2) * self.speeds / std**2
            return memory, Softmax(self.speeds, bell + shape)
        gaussian = Gaussian(centre, std * jnp.exp(_LOG_STD_REACH * jnp.tanh(shape[..., 0] / 3)))
        return memory, Squashed(gaussian, self.limit) if self.form == "squashed" else gaussian

    def choose(
        self, memory: Any, features: Features, noise: jax.Array | None = None
    ) -> tuple[Any, jax.Array]:
        memory, distribution = self.distribution(memory, features)
        return memory, distribution.typical() if noise is None else distribution.draw(noise)

    def log_prob_played(
        self, memories: Any, features: Features, actions: jax.Array, noise: jax.Array
    ) -> jax.Array:
        """The log-probabilities of recorded actions, each from the memory that it was drawn in."""
        if self.form == "gaussian":  # known from the noise, without running the actor again
            centred = Gaussian(jnp.zeros(()), jnp.exp(self.log_std))
            return centred.log_prob(centred.draw(noise))
        return self.distribution(memories, one_step(features))[1].log_prob(actions[None])[0]

    def sample(
        self, carry: Carry, observation: jax.Array, key: jax.Array
    ) -> tuple[Carry, jax.Array]:
        noise = jax.random.normal(key, observation.shape[:-1])
        carry, action = self.explore(carry, observation, noise)
        return carry, clip_action(action, self.action_limit)
