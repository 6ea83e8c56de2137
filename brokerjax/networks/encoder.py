"""Turning raw observations into network inputs. Scales are fixed, and saved with the policy."""

import math
from typing import NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from brokerjax.game.observation import Columns
from brokerjax.rollout.simulator import twin_difference
from brokerjax.settings import PyTree

LAST_MOMENT = 0.002  # the share of the horizon below which log time stops falling


class Features(struct.PyTreeNode):
    """Groups of inputs of order one, each on the last axis. An encoder may add more."""

    clock: jax.Array
    state: jax.Array
    exogenous: jax.Array  # the part of `state` that no action can move

    @property
    def terms(self) -> jax.Array:
        """What a linear rule weighs. They begin with the state."""
        return self.state

    @property
    def summary(self) -> jax.Array:
        """All inputs side by side, for a network that assumes nothing about them."""
        clock = jnp.broadcast_to(self.clock, (*self.state.shape[:-1], self.clock.shape[-1]))
        return jnp.concatenate([clock, self.state], -1)

    @property
    def action_origin(self) -> jax.Array:
        """The action from which a Q-function measures the others."""
        return jnp.zeros_like(self.state[..., :1])

    def compressed(self, limit: float) -> Self:
        """Beyond `limit`, the state grows only as its logarithm.

        A rule that overcorrects then loses money, which it can learn from, but never overflows.
        """

        def compress(x: jax.Array) -> jax.Array:
            return jnp.clip(x, -limit, limit) * (1 + jnp.log(jnp.maximum(jnp.abs(x) / limit, 1)))

        return self.replace(state=compress(self.state), exogenous=compress(self.exogenous))

    def as_sequence(self) -> Self:
        """With a new first axis of length one."""
        return jax.tree.map(lambda group: group[None], self)


class Units(NamedTuple):
    horizon: float
    action: np.ndarray | jax.Array  # a typical one, [actions]
    money: float
    reach: float  # how far a typical action, held all along, would move the scaled state


class Encoder(Protocol):
    """A pytree. Its memory is whatever it works out from earlier observations."""

    @property
    def observation_names(self) -> tuple[str, ...]: ...

    @property
    def units(self) -> Units: ...

    def initial_memory(self, paths: int) -> PyTree: ...

    def encode(self, memory: PyTree, seen: Columns) -> tuple[PyTree, Features]: ...

    def twin_gap(self, features: Features) -> jax.Array:
        """How far each path's state is from its twin's, up to sign."""


def clock_at(elapsed: jax.Array, with_log: bool, last_moment: float = LAST_MOMENT) -> jax.Array:
    """The time left, given the share of the horizon that has `elapsed`, and perhaps its log.

    The best rule changes fastest in the last moments, which the log spreads out.
    """
    left = jnp.maximum(1 - elapsed, 0)
    return jnp.stack([2 * left - 1, *([1 + jnp.log(left + last_moment) / 3] * with_log)], -1)


def progress(clock: jax.Array) -> jax.Array:
    """From 0 to 1, half by time and half by its logarithm, so that it hurries at the end."""
    return (1 - clock[..., :1]) / 4 + 3 * (clock[..., 1:2] - 1) / (2 * math.log(LAST_MOMENT))


class ScaledState(struct.PyTreeNode):
    """Any game's encoder: each variable in units of its typical size, and a constant."""

    centres: np.ndarray
    scales: np.ndarray
    is_exogenous: np.ndarray
    units: Units
    state_names: tuple[str, ...] = struct.field(pytree_node=False)
    with_log_time: bool = struct.field(pytree_node=False)

    @property
    def observation_names(self) -> tuple[str, ...]:
        return ("time", "dt", *self.state_names)

    def initial_memory(self, paths: int) -> None:
        return None

    def encode(self, memory: None, seen: Columns) -> tuple[None, Features]:
        one = jnp.ones_like(seen["dt"])
        x = jnp.stack([*(seen[name] for name in self.state_names), one], -1)
        state = (x - jnp.append(self.centres, 0)) / jnp.append(self.scales, 1)
        clock = clock_at(seen["time"] / self.units.horizon, self.with_log_time)
        return None, Features(clock, state, state * jnp.append(self.is_exogenous, 1))

    def twin_gap(self, features: Features) -> jax.Array:
        return jnp.linalg.norm(twin_difference(features.state, axis=-2), axis=-1)
