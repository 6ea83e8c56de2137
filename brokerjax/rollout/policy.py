"""The interface through which every policy is played, scored and saved."""

from collections.abc import Callable
from typing import Any, ClassVar, Protocol

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.game.dynamics import clip_action, feedback
from brokerjax.game.observation import Columns, by_name, step_at
from brokerjax.game.parameters import STATE_NAMES

# (carry, observation, this step's noise) -> (carry, action before the market clips it)
Behaviour = Callable[[Any, jax.Array, Any], tuple[Any, jax.Array]]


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
    """Plays gains[n]·x during step n of its own grid."""

    gains: Any  # [steps, 5]
    dt: float
    action_limit: float | None = None
    lockstep: bool = struct.field(pytree_node=False, default=True)
    observation_names: ClassVar[tuple[str, ...]] = ("time", *STATE_NAMES)

    def initial_carry(self, paths: int) -> tuple[()]:
        return ()

    def action(self, columns: Columns) -> jax.Array:
        gains = jnp.asarray(self.gains)[step_at(columns["time"], self.dt, len(self.gains))]
        x = jnp.stack([columns[name] for name in STATE_NAMES])
        return feedback(jnp.moveaxis(gains, -1, 0), x)

    def act(self, carry: Any, observation: jax.Array) -> tuple[Any, jax.Array]:
        columns = by_name(self.observation_names, observation, self.lockstep)
        return carry, clip_action(self.action(columns), self.action_limit)

    def explore(self, carry: Any, observation: jax.Array, _: Any) -> tuple[Any, jax.Array]:
        """A fixed rule ignores the noise."""
        return self.act(carry, observation)


def following(teacher: LinearPolicy, pupil: Policy) -> Behaviour:
    """The teacher trades, while a pupil who sees the whole state watches and remembers."""

    def behaviour(carry: Any, observation: jax.Array, _: Any) -> tuple[Any, jax.Array]:
        action = teacher.action(by_name(pupil.observation_names, observation, lockstep=True))
        return pupil.act(carry, observation)[0], clip_action(action, teacher.action_limit)

    return behaviour
