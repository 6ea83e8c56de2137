"""The base class of a change to a market. docs/markets.md shows how to write one."""

from typing import Generic, TypeVar

import jax

from brokerjax.game.base import Game
from brokerjax.settings import PyTree

Market = TypeVar("Market", bound=Game)


class Piece(Generic[Market]):
    """Changes nothing. Override what you need; every method must be traceable by JAX.

    `p` is the game. `noise` is [`shocks`, paths] standard normals, new at every step, and `start`
    gets those of the first. `memory` is the piece's hidden state, in arrays of shape [paths].
    """

    shocks = 0

    def start(self, p: Market, noise: jax.Array) -> PyTree:
        return ()

    def premium(
        self, p: Market, memory: PyTree, action: jax.Array, premium: jax.Array
    ) -> jax.Array:
        """The fill price less the midprice, given what earlier pieces made it."""
        return premium

    def informed_flow(
        self, p: Market, memory: PyTree, flow: jax.Array, parts: jax.Array, noise: jax.Array
    ) -> jax.Array:
        """The informed order. Each row of `parts` is what one state variable adds to it."""
        return flow

    def advance(self, p: Market, memory: PyTree, action: jax.Array, noise: jax.Array) -> PyTree:
        return memory
