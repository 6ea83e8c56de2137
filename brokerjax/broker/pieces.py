"""The built-in changes to the broker's market, which can be combined."""

import jax
import jax.numpy as jnp

from brokerjax.broker.game import Broker
from brokerjax.errors import InputError
from brokerjax.game.pieces import Piece
from brokerjax.settings import PyTree
from brokerjax.user_code import find


class PowerLawCost(Piece[Broker]):
    def premium(
        self, p: Broker, memory: PyTree, action: jax.Array, premium: jax.Array
    ) -> jax.Array:
        assert p.cost_exponent is not None
        pace = jnp.maximum(jnp.abs(action) / p.cost_reference_speed, 1e-12)  # finite at rest
        return premium * pace ** (p.cost_exponent - 1)


class CostRegimes(Piece[Broker]):
    """Its memory is 1 while hedging is dear, and −1 while it is cheap."""

    shocks = 2

    def start(self, p: Broker, noise: jax.Array) -> jax.Array:
        return jnp.sign(noise[0])

    def premium(
        self, p: Broker, memory: PyTree, action: jax.Array, premium: jax.Array
    ) -> jax.Array:
        return premium * p.regime_ratio**memory

    def advance(self, p: Broker, memory: PyTree, action: jax.Array, noise: jax.Array) -> jax.Array:
        differs = -jnp.expm1(-2 * p.regime_switching * p.dt) / 2
        return jnp.where(jax.scipy.special.ndtr(noise[1]) < differs, -memory, memory)


class HalfSpread(Piece[Broker]):
    def premium(
        self, p: Broker, memory: PyTree, action: jax.Array, premium: jax.Array
    ) -> jax.Array:
        assert p.half_spread is not None
        return premium + p.half_spread * jnp.sign(action)


class UnknownClient(Piece[Broker]):
    """Remembers how much harder than the rule he trades on the signal, and on the broker."""

    shocks = 2

    def start(self, p: Broker, noise: jax.Array) -> PyTree:
        assert p.client_spread is not None
        return tuple(jnp.expm1(p.client_spread * noise - p.client_spread**2 / 2))

    def informed_flow(
        self, p: Broker, memory: PyTree, flow: jax.Array, parts: jax.Array, noise: jax.Array
    ) -> jax.Array:
        inventory, _, impact, signal, uninformed = parts
        return flow + memory[0] * signal + memory[1] * (inventory + impact + uninformed)


class NoisyOrders(Piece[Broker]):
    shocks = 1

    def informed_flow(
        self, p: Broker, memory: PyTree, flow: jax.Array, parts: jax.Array, noise: jax.Array
    ) -> jax.Array:
        assert p.client_noise is not None
        return flow + p.client_noise * noise[0]


# By the key that turns each on, in the order in which they act.
_BUILT_IN: dict[str, Piece[Broker]] = {
    "cost_exponent": PowerLawCost(),
    "regime_ratio": CostRegimes(),
    "half_spread": HalfSpread(),
    "client_spread": UnknownClient(),
    "client_noise": NoisyOrders(),
}


def _users_piece(reference: str) -> Piece[Broker]:
    if not isinstance(piece := find(reference), Piece):
        raise InputError(f"game.pieces names {reference}, which is not a brokerjax Piece.")
    return piece


def pieces_of(p: Broker) -> list[Piece[Broker]]:
    built_in = [piece for key, piece in _BUILT_IN.items() if getattr(p, key) is not None]
    return built_in + [_users_piece(reference) for reference in p.pieces]


def with_noise(p: Broker, noise: jax.Array) -> list[tuple[Piece[Broker], jax.Array]]:
    """Each piece with its own rows of `noise`."""
    pairs = []
    for piece in pieces_of(p):
        pairs.append((piece, noise[: piece.shocks]))
        noise = noise[piece.shocks :]
    return pairs
