"""The answer key as the evaluator meets it. States are [variables, paths]."""

from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from brokerjax.game.base import Game
from brokerjax.game.linear import linear_action
from brokerjax.pytrees import row_of
from brokerjax.settings import PyTree


class NoAnswer(NamedTuple):
    reason: str


class Answer(Protocol):
    @property
    def value(self) -> np.ndarray:
        """The optimum's expected payoff."""

    def action(self, number: jax.Array | int, x: jax.Array) -> jax.Array:
        """The best one, [paths, actions], which may lie outside the game's bounds."""

    def regret(self, number: jax.Array | int, x: jax.Array, action: jax.Array) -> jax.Array:
        """The expected payoff that `action` gives up, [paths]."""


class LinearAnswer(struct.PyTreeNode):
    """Of a linear-quadratic game without its action bounds. Its regret is the LQ loss."""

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

    game: Game
    value: np.ndarray
    table: PyTree

    def action(self, number: jax.Array | int, x: jax.Array) -> jax.Array:
        row = row_of(self.table, number)
        return jax.vmap(lambda x: jnp.asarray(self.game.best_action(row, x), float), -1)(x)

    def regret(self, number: jax.Array | int, x: jax.Array, action: jax.Array) -> jax.Array:
        row = row_of(self.table, number)
        return jnp.asarray(jax.vmap(self.game.regret, (None, -1, 0))(row, x, action))
