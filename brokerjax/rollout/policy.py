"""The interface through which every policy is played, scored and saved."""

from collections.abc import Callable
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from brokerjax.errors import InputError
from brokerjax.game.actions import Bounds, clip
from brokerjax.game.linear import linear_action
from brokerjax.game.observation import Columns, by_name, step_at
from brokerjax.pytrees import row_of
from brokerjax.settings import PyTree

# Decides in a policy's place: (carry, observation, noise) -> (carry, action before clipping)
Decider = Callable[[PyTree, jax.Array, PyTree], tuple[PyTree, jax.Array]]


class Policy(struct.PyTreeNode, kw_only=True):
    """A pytree with `observation_names` and `act`. The rest is optional.

    An observation is [paths, names] and an action [paths, actions]. Paths in `lockstep` share one
    clock, so that whatever depends on time alone is computed once.
    """

    lockstep: bool = struct.field(pytree_node=False, default=True)

    @property
    def observation_names(self) -> tuple[str, ...]:
        raise NotImplementedError

    @property
    def abilities(self) -> tuple[str, ...]:
        """Which of `value`, `q_value` and `sample` it has."""
        return ()

    def columns(self, observation: jax.Array) -> Columns:
        return by_name(self.observation_names, observation, self.lockstep)

    def initial_carry(self, paths: int) -> PyTree:
        """What it derives from history, with paths on the first axis."""
        return ()

    def act(self, carry: PyTree, observation: jax.Array) -> tuple[PyTree, jax.Array]:
        raise NotImplementedError

    def explore(
        self, carry: PyTree, observation: jax.Array, noise: PyTree
    ) -> tuple[PyTree, jax.Array]:
        """For standard normal `noise` in the shape of an action."""
        return self.act(carry, observation)

    def propose_action(self, carry: PyTree, observation: jax.Array) -> tuple[PyTree, jax.Array]:
        """Like `act`, but it may leave the clipping to the game."""
        return self.act(carry, observation)

    def sample(
        self, carry: PyTree, observation: jax.Array, key: jax.Array
    ) -> tuple[PyTree, jax.Array]:
        raise NotImplementedError

    def value(self, carry: PyTree, observation: jax.Array) -> jax.Array:
        """The expected training reward still to come, [paths]."""
        raise NotImplementedError

    def q_value(self, carry: PyTree, observation: jax.Array, action: jax.Array) -> jax.Array:
        raise NotImplementedError

    def within(self, bounds: Bounds | None) -> Self:
        """The policy for a game with other action bounds. The game clips whatever it plays."""
        return self

    def measures(
        self, carry: PyTree, observation: jax.Array, action: jax.Array, truth: Columns
    ) -> dict[str, jax.Array]:
        """Its own scores for a step, [paths], given all that could be observed."""
        return {}


class LinearPolicy(Policy):
    """Plays rule[n] (x, 1) during step n of its own grid."""

    rule: np.ndarray | jax.Array  # [steps, actions, variables + 1]
    dt: float
    state_names: tuple[str, ...] = struct.field(pytree_node=False)
    bounds: Bounds | None = None

    @property
    def observation_names(self) -> tuple[str, ...]:
        return ("time", *self.state_names)

    def action(self, columns: Columns) -> jax.Array:
        """Before it is clipped."""
        rule = row_of(self.rule, step_at(columns["time"], self.dt, len(self.rule)))
        return linear_action(rule, jnp.stack([columns[name] for name in self.state_names]))

    def act(self, carry: PyTree, observation: jax.Array) -> tuple[PyTree, jax.Array]:
        return carry, clip(self.action(self.columns(observation)), self.bounds)

    def propose_action(self, carry: PyTree, observation: jax.Array) -> tuple[PyTree, jax.Array]:
        return carry, self.action(self.columns(observation))

    def within(self, bounds: Bounds | None) -> Self:
        return self.replace(bounds=bounds)


class Scripted(Policy):
    """Plays its noise, so that actions chosen elsewhere can go through the simulator."""

    @property
    def observation_names(self) -> tuple[str, ...]:
        return ("time",)

    def explore(
        self, carry: PyTree, observation: jax.Array, noise: PyTree
    ) -> tuple[PyTree, jax.Array]:
        return carry, noise


def refuse_unseen(rule: Policy, learner: Policy, role: str) -> None:
    if unseen := [name for name in rule.observation_names if name not in learner.observation_names]:
        raise InputError(f"{role} needs {unseen[0]}, which the agent is set not to see.")


def following(teacher: Policy, pupil: Policy) -> Decider:
    """A teacher without memory plays, while a pupil who sees all that it sees remembers."""

    def decide(carry: PyTree, observation: jax.Array, _: PyTree) -> tuple[PyTree, jax.Array]:
        seen = by_name(pupil.observation_names, observation, lockstep=False)
        shown = jnp.stack([seen[name] for name in teacher.observation_names], -1)
        return pupil.act(carry, observation)[0], teacher.act((), shown)[1]

    return decide
