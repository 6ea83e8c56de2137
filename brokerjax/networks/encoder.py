"""Turning raw observations into network inputs. Scales are fixed, and saved with the policy."""

import math
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.games.observation import Columns
from brokerjax.rollout.simulator import twin_difference

LAST_MOMENT = 0.002  # the share of the horizon below which log time stops falling


class Features(NamedTuple):
    """Groups of inputs of order one, each on the last axis."""

    clock: jax.Array
    state: jax.Array
    hints: jax.Array  # actions that a known rule would play; normally there are none
    exogenous: jax.Array  # the part of `state` that no action can move


class Units(NamedTuple):
    horizon: Any
    action: Any  # a typical one, [actions]
    money: Any
    reach: Any  # how far a typical action, held all along, would move the scaled state


class Encoder(Protocol):
    """A pytree. Its books are whatever it works out from earlier observations."""

    @property
    def observation_names(self) -> tuple[str, ...]: ...

    @property
    def units(self) -> Units: ...

    def initial_books(self, paths: int) -> Any: ...

    def encode(self, books: Any, seen: Columns) -> tuple[Any, Features]: ...

    def clock(self, time: jax.Array) -> jax.Array | None:
        """That group of features, if time alone decides it."""

    def twin_gap(self, features: Features) -> jax.Array:
        """How far each path's state is from its twin's, up to sign."""


def clock_at(elapsed: jax.Array, with_log: bool, last_moment: Any = LAST_MOMENT) -> jax.Array:
    """For a share of the horizon. The last moments matter as much as the rest, hence the log."""
    left = jnp.maximum(1 - elapsed, 0)
    return jnp.stack([2 * left - 1, *([1 + jnp.log(left + last_moment) / 3] * with_log)], -1)


def progress(clock: jax.Array) -> jax.Array:
    """From 0 to 1, half by time and half by its logarithm, so that it hurries at the end."""
    return (1 - clock[..., :1]) / 4 + 3 * (clock[..., 1:2] - 1) / (2 * math.log(LAST_MOMENT))


class ScaledState(struct.PyTreeNode):
    """Any game's encoder: each variable in units of its typical size, and a constant."""

    centres: Any
    scales: Any
    is_exogenous: Any
    units: Units
    state_names: tuple[str, ...] = struct.field(pytree_node=False)
    with_log_time: bool = struct.field(pytree_node=False)

    @property
    def observation_names(self) -> tuple[str, ...]:
        return ("time", "dt", *self.state_names)

    def initial_books(self, paths: int) -> None:
        return None

    def clock(self, time: jax.Array) -> jax.Array:
        return clock_at(time / self.units.horizon, self.with_log_time)

    def encode(self, books: None, seen: Columns) -> tuple[None, Features]:
        one = jnp.ones_like(seen["dt"])
        x = jnp.stack([*(seen[name] for name in self.state_names), one], -1)
        state = (x - jnp.append(self.centres, 0)) / jnp.append(self.scales, 1)
        exogenous = state * jnp.append(self.is_exogenous, 1)
        return None, Features(self.clock(seen["time"]), state, state[..., :0], exogenous)

    def twin_gap(self, features: Features) -> jax.Array:
        return jnp.linalg.norm(twin_difference(features.state, axis=-2), axis=-1)
