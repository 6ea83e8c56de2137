"""The answer key as the evaluator meets it. States are [variables, paths]."""

from typing import Any, Protocol

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.games.base import Game
from brokerjax.games.linear import linear_action
from brokerjax.pytrees import row_of


class Answer(Protocol):
    @property
    def value(self) -> Any:
        """The optimum's expected payoff."""

    def action(self, number: jax.Array | int, x: jax.Array) -> jax.Array:
        """The best one, [paths, actions], which may lie outside the game's bounds."""

    def regret(self, number: jax.Array | int, x: jax.Array, action: jax.Array) -> jax.Array:
        """The expected payoff that `action` gives up, [paths]."""


class LinearAnswer(struct.PyTreeNode):
    """Of a linear-quadratic game without its action bounds. Its regret is the LQ loss."""

    rule: Any  # [steps, actions, variables + 1]
    curvature: Any  # [steps, actions, actions]
    value: Any

    def action(self, number: jax.Array | int, x: jax.Array) -> jax.Array:
        return linear_action(row_of(self.rule, number), x)

    def regret(self, number: jax.Array | int, x: jax.Array, action: jax.Array) -> jax.Array:
        miss = action - self.action(number, x)
        return (miss[:, :, None] * row_of(self.curvature, number) * miss[:, None]).sum((1, 2))


class OwnAnswer(struct.PyTreeNode):
    """What a game's `solve` returned."""

    game: Game
    value: Any
    table: Any

    def action(self, number: jax.Array | int, x: jax.Array) -> jax.Array:
        row = row_of(self.table, number)
        return jax.vmap(lambda x: jnp.asarray(self.game.best_action(row, x), float), -1)(x)

    def regret(self, number: jax.Array | int, x: jax.Array, action: jax.Array) -> jax.Array:
        return jax.vmap(self.game.regret, (None, -1, 0))(row_of(self.table, number), x, action)
