"""The answer key as the evaluator meets it. States are [variables, paths]."""

from typing import ClassVar, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from brokerjax.game.base import Game
from brokerjax.game.dynamics import Dynamics
from brokerjax.game.linear import linear_action
from brokerjax.pytrees import row_of
from brokerjax.settings import PyTree


class NoAnswer(NamedTuple):
    reason: str
    is_withheld: bool = False  # one was found, but cannot be trusted


class Answer(Protocol):
    kind: ClassVar[str]

    @property
    def value(self) -> np.ndarray:
        """The optimum's expected payoff."""

    def action(self, number: jax.Array | int, x: jax.Array) -> jax.Array:
        """The best one, [paths, actions], which may lie outside the game's bounds."""

    def regret(self, number: jax.Array | int, x: jax.Array, action: jax.Array) -> jax.Array:
        """The expected payoff that `action` gives up, [paths]."""


class LinearAnswer(struct.PyTreeNode):
    """Of a linear-quadratic game without its action bounds. Its regret is the LQ loss."""

    kind: ClassVar = "riccati"

    rule: np.ndarray  # [steps, actions, variables + 1]
    curvature: np.ndarray  # [steps, actions, actions]
    value: np.ndarray

    def action(self, number: jax.Array | int, x: jax.Array) -> jax.Array:
        return linear_action(row_of(self.rule, number), x)

    def regret(self, number: jax.Array | int, x: jax.Array, action: jax.Array) -> jax.Array:
        miss = action - self.action(number, x)
        return (miss[:, :, None] * row_of(self.curvature, number) * miss[:, None]).sum((1, 2))


class OwnAnswer(struct.PyTreeNode):
    """What a game's `solve` returned."""

    kind: ClassVar = "own"

    game: Game
    value: np.ndarray
    table: PyTree

    def action(self, number: jax.Array | int, x: jax.Array) -> jax.Array:
        row = row_of(self.table, number)
        return jax.vmap(lambda x: jnp.asarray(self.game.best_action(row, x), float), -1)(x)

    def regret(self, number: jax.Array | int, x: jax.Array, action: jax.Array) -> jax.Array:
        row = row_of(self.table, number)
        return jnp.asarray(jax.vmap(self.game.regret, (None, -1, 0))(row, x, action))


class NumericalAnswer(struct.PyTreeNode, kw_only=True):
    """A reference policy, its `value`, and the `error` by which the optimum may lie above that.

    A policy's regret is its `loss` less the reference's, on common paths. That is unbiased however
    rough the answer is. `regret` itself is only approximate, and serves to show where it arises.
    """

    kind: ClassVar[str]

    dynamics: Dynamics
    value: np.ndarray = struct.field(default_factory=lambda: np.array(np.nan))
    error: np.ndarray = struct.field(default_factory=lambda: np.array(np.nan))
    baseline_regret: np.ndarray = struct.field(
        default_factory=lambda: np.array(np.nan)
    )  # the least

    def action(self, number: jax.Array | int, x: jax.Array) -> jax.Array:
        raise NotImplementedError

    def regret(self, number: jax.Array | int, x: jax.Array, action: jax.Array) -> jax.Array:
        raise NotImplementedError

    def ceiling(self) -> jax.Array:
        """Any policy's expected payoff is this less its expected losses."""
        raise NotImplementedError

    def loss(
        self, number: jax.Array | int, x: jax.Array, action: jax.Array, shock: jax.Array
    ) -> jax.Array:
        """Of one step, [paths], with far less noise than its reward has."""
        raise NotImplementedError
