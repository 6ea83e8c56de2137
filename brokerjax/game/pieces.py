"""The base class of a change to the broker's market."""

from brokerjax.games.broker.pieces import Piece

__all__ = ["Piece"]
