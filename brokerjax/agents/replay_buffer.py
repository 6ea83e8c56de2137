"""The replay buffer: a ring of past decisions, kept on the device."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp

from brokerjax.networks.encoder import Features
from brokerjax.networks.policy import NetworkPolicy
from brokerjax.pytrees import take
from brokerjax.rollout.simulator import Experience
from brokerjax.settings import PyTree


class Transitions(NamedTuple):
    """In network units, [rows, paths]. A row is one moment, so twins stay together in it."""

    features: Features
    actions: jax.Array  # as executed
    rewards: jax.Array
    later: Features  # [rows, outcomes, paths]: what followed, and its mirror image if any
    continues: jax.Array  # [rows, 1]: 0 at the horizon


def transitions_of(policy: NetworkPolicy, experience: Experience) -> Transitions:
    memory, features = policy.encode(experience.carries.encoder_memory, experience.observations)
    # The roll puts an episode's start after its end, where `continues` discards it.
    outcomes = [jnp.roll(experience.observations, -1, axis=0)]
    if experience.mirrored_observations is not None:
        outcomes.append(experience.mirrored_observations)
    later = [policy.encode(memory, seen)[1] for seen in outcomes]
    return Transitions(
        features,
        policy.executed(experience.actions / policy.action_unit),
        experience.rewards / policy.value_unit,
        jax.tree.map(lambda *parts: jnp.stack(parts, axis=1), *later),
        jnp.ones((len(experience.rewards), 1)).at[-1].set(0),
    )


class ReplayBuffer(NamedTuple):
    rows: PyTree
    position: jax.Array
    filled: jax.Array

    @classmethod
    def empty(cls, example: PyTree, capacity: int) -> Self:
        rows = jax.tree.map(lambda leaf: jnp.zeros((capacity, *leaf.shape[1:])), example)
        return cls(rows, jnp.zeros((), jnp.int32), jnp.zeros((), jnp.int32))

    def adding(self, new: PyTree) -> "ReplayBuffer":
        """With `new` in place of the oldest rows."""
        count, capacity = (len(jax.tree.leaves(tree)[0]) for tree in (new, self.rows))
        places = (self.position + jnp.arange(count)) % capacity
        return ReplayBuffer(
            jax.tree.map(lambda rows, fresh: rows.at[places].set(fresh), self.rows, new),
            (self.position + count) % capacity,
            jnp.minimum(self.filled + count, capacity),
        )

    def sample(self, key: jax.Array, shape: tuple[int, ...]) -> PyTree:
        return take(self.rows, jax.random.randint(key, shape, 0, self.filled))
