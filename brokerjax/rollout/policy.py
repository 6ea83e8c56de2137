"""The interface through which every policy is played, scored and saved."""

from typing import Any, ClassVar, Protocol

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.game.dynamics import feedback
from brokerjax.game.observation import Columns, by_name
from brokerjax.game.parameters import STATE_NAMES


class Policy(Protocol):
    """A rule for trading. What it derives from history lives in `carry`."""

    @property
    def observation_names(self) -> tuple[str, ...]: ...

    def initial_carry(self, paths: int) -> Any: ...

    def act(self, carry: Any, observation: jax.Array) -> tuple[Any, jax.Array]:
        """The next carry and the action, [paths], for an observation of [paths, names]."""


class PolicyWithCritic(Policy, Protocol):
    def value(self, carry: Any, observation: jax.Array) -> jax.Array:
        """The expected training reward still to come, [paths], in the game's money."""


def step_at(time: jax.Array, dt: float, steps: int) -> jax.Array:
    """The step of a grid that `time` falls in, allowing for float32 rounding."""
    return jnp.clip(jnp.floor(time / dt + 0.25).astype(int), 0, steps - 1)


class LinearPolicy(struct.PyTreeNode):
    """Plays gains[n]·x during step n of its own grid; the market applies the action limit."""

    gains: Any  # [steps, 5]
    dt: float
    observation_names: ClassVar[tuple[str, ...]] = ("time", *STATE_NAMES)

    def initial_carry(self, paths: int) -> tuple[()]:
        return ()

    def action(self, columns: Columns) -> jax.Array:
        gains = jnp.asarray(self.gains)[step_at(columns["time"], self.dt, len(self.gains))]
        x = jnp.stack([columns[name] for name in STATE_NAMES])
        return feedback(jnp.moveaxis(gains, -1, 0), x)

    def act(self, carry: Any, observation: jax.Array) -> tuple[Any, jax.Array]:
        return carry, self.action(by_name(self.observation_names, observation, lockstep=True))
