"""A policy made of networks: an encoder, a way to choose actions, and perhaps a critic."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from brokerjax.errors import InputError
from brokerjax.games.actions import Bounds, clip
from brokerjax.games.observation import Columns
from brokerjax.networks.encoder import Encoder, Features
from brokerjax.networks.modules import ACTOR_GAIN, Memory, Network, initial_memory
from brokerjax.networks.settings import NetworkSettings
from brokerjax.rollout.policy import LinearPolicy, Policy

Weights = dict[str, Any]  # one entry for each network
# On an open side, a grid of actions reaches this many typical ones.
_OPEN_REACH = 3


class Carry(NamedTuple):
    books: Any
    actor_memory: Memory
    critic_memory: Memory


def one_step(features: Features) -> Features:
    """The features as sequences of length one."""
    return Features(*(group[None] for group in features))


class Chooser(struct.PyTreeNode):
    """Turns the actor's output into an action. This one plays it as it is."""

    @property
    def can_sample(self) -> bool:
        return False

    @property
    def spans_bounds(self) -> bool:
        """Whether its choices are laid out between the bounds that it trained with."""
        return False

    def fresh(self, policy: "NetworkPolicy", key: jax.Array) -> Weights:
        carry, features = policy.example_inputs()
        return {"actor": policy.actor.init(key, carry.actor_memory, features)}

    def choose(
        self, policy: "NetworkPolicy", memory: Memory, features: Features, noise: jax.Array | None
    ) -> tuple[Memory, jax.Array]:
        """Standard normal `noise` makes it a draw, so that twins can share or oppose it."""
        return policy.actor_output(memory, features)


class NetworkPolicy(Policy):
    """Methods that take `features` work on sequences, [time, ..., paths], in network units."""

    weights: Weights
    encoder: Encoder
    bounds: Bounds | None
    settings: NetworkSettings = struct.field(pytree_node=False)
    chooser: Any = Chooser()  # or one of `choosers`
    critic: Any = None  # one of `critics`
    base: LinearPolicy | None = None  # a frozen rule, to which the actor adds
    gains_now: jax.Array | None = None

    @property
    def observation_names(self) -> tuple[str, ...]:
        return self.encoder.observation_names

    @property
    def abilities(self) -> tuple[str, ...]:
        judging = () if self.critic is None else self.critic.abilities
        return (*judging, *("sample",) * self.chooser.can_sample)

    @property
    def action_unit(self) -> jax.Array:
        """What one unit of the actor's output stands for, [actions]."""
        typical = self.encoder.units.action
        return jnp.asarray(typical) if self.settings.scale_outputs else jnp.ones_like(typical)

    @property
    def limits(self) -> Bounds | None:
        """The bounds in network units."""
        return self.bounds and Bounds(*(side / self.action_unit for side in self.bounds))

    def grid(self, count: int) -> jax.Array:
        """Evenly spaced values of the one action, in network units."""
        reach = _OPEN_REACH * self.encoder.units.action / self.action_unit
        low, high = self.limits or (-reach, reach)
        first = jnp.where(jnp.isfinite(low), low, jnp.minimum(high, reach) - 2 * reach)
        last = jnp.where(jnp.isfinite(high), high, jnp.maximum(low, -reach) + 2 * reach)
        return (first + last) / 2 + (last - first) / 2 * jnp.linspace(-1, 1, count)

    @property
    def actor(self) -> Network:
        actions = np.size(self.encoder.units.action)
        return Network(self.settings, self.settings.actor, actions, ACTOR_GAIN)

    def initialised(self, key: jax.Array) -> Self:
        """A copy with fresh weights for choosing actions."""
        return self.including(**self.chooser.fresh(self, key))

    def including(self, **weights: Any) -> Self:
        return self.replace(weights={**self.weights, **weights})

    def with_chooser(self, **changes: Any) -> Self:
        return self.replace(chooser=self.chooser.replace(**changes))

    def initial_carry(self, paths: int) -> Carry:
        return Carry(self.encoder.initial_books(paths), *[initial_memory(self.settings, paths)] * 2)

    def example_inputs(self, paths: int = 1) -> tuple[Carry, Features]:
        carry, seen = self.initial_carry(paths), jnp.ones((1, paths, len(self.observation_names)))
        return carry, self.perceive(carry.books, seen)[1]

    def perceive(self, books: Any, observation: jax.Array) -> tuple[Any, Features]:
        return self.encoder.encode(books, self.columns(observation))

    def base_action(self, observation: jax.Array) -> Any:
        return 0.0 if self.base is None else self.base.action(self.columns(observation))

    def actor_output(self, memory: Memory, features: Features) -> Any:
        return self.actor.apply(self.weights["actor"], memory, features, self.gains_now)

    def choose(
        self, memory: Memory, features: Features, noise: jax.Array | None = None
    ) -> tuple[Memory, jax.Array]:
        """The next memory, and the action before it is clipped."""
        return self.chooser.choose(self, memory, features, noise)

    def explore(
        self, carry: Carry, observation: jax.Array, noise: jax.Array | None
    ) -> tuple[Carry, jax.Array]:
        books, features = self.perceive(carry.books, observation)
        features, critic_memory = one_step(features), carry.critic_memory
        actor_memory, output = self.choose(carry.actor_memory, features, noise)
        if self.critic is not None:
            critic_memory = self.critic.next_memory(self, critic_memory, features)
        action = self.base_action(observation) + output[0] * self.action_unit
        return Carry(books, actor_memory, critic_memory), action

    def act(self, carry: Carry, observation: jax.Array) -> tuple[Carry, jax.Array]:
        carry, action = self.explore(carry, observation, None)
        return carry, clip(action, self.bounds)

    def sample(self, carry: Carry, observation: jax.Array, key: jax.Array) -> tuple[Any, jax.Array]:
        noise = jax.random.normal(key, (len(observation), len(self.action_unit)))
        carry, action = self.explore(carry, observation, noise)
        return carry, clip(action, self.bounds)

    def value(self, carry: Carry, observation: jax.Array) -> jax.Array:
        return self.critic.estimate(self, carry, observation, None)

    def q_value(self, carry: Carry, observation: jax.Array, action: jax.Array) -> jax.Array:
        return self.critic.estimate(self, carry, observation, action)

    def within(self, bounds: Bounds | None) -> Self:
        if not self.chooser.spans_bounds:
            return self.replace(bounds=bounds)
        (low, high), own = bounds or (-np.inf, np.inf), self.bounds
        if own and (np.any(np.float32(low) < own.low) or np.any(np.float32(high) > own.high)):
            raise InputError(
                f"This policy can only choose actions within its own limit, from {own.low.min():g} "
                f"to {own.high.max():g}. Train a new one for a wider limit."
            )
        return self

    def foresee(self, times: jax.Array) -> jax.Array | None:
        clock = self.encoder.clock(times)
        if clock is None or "actor" not in self.weights:
            return None
        carry, features = self.example_inputs()
        inputs = (
            carry.actor_memory,
            Features(
                clock[:, None],
                *(
                    jnp.broadcast_to(group, (len(times), *group.shape[1:]))
                    for group in features[1:]
                ),
            ),
        )
        sown = self.actor.apply(self.weights["actor"], *inputs, mutable="intermediates")[1]
        return (
            sown["intermediates"]["gains"][0] if "gains" in sown.get("intermediates", {}) else None
        )

    def knowing(self, row: jax.Array | None) -> Self:
        return self.replace(gains_now=row)

    def measures(
        self, carry: Any, observation: jax.Array, action: jax.Array, truth: Columns
    ) -> dict[str, jax.Array]:
        if self.base is None:
            return {}
        base = clip(self.base_action(observation), self.bounds)
        return {"largest_correction": jnp.abs(action - base).max(-1)}
