"""The interface through which every policy is played, scored and saved."""

from typing import Any, ClassVar, Protocol

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.game.dynamics import feedback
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


class LinearPolicy(struct.PyTreeNode):
    """Plays gains[n]·x at step n; the market applies the action limit."""

    gains: jax.Array
    observation_names: ClassVar[tuple[str, ...]] = ("time", "dt", *STATE_NAMES)

    def initial_carry(self, paths: int) -> tuple[()]:
        return ()

    def act(self, carry: Any, observation: jax.Array) -> tuple[Any, jax.Array]:
        step_number = jnp.rint(observation[:, 0] / observation[:, 1]).astype(int)
        return carry, feedback(jnp.asarray(self.gains)[step_number].T, observation[:, 2:].T)
