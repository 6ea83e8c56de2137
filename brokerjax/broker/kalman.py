"""The best response to a Kalman filter's estimate, for orders that are noisy or seen as a sum."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from brokerjax.broker.certainty_equivalent import Estimating
from brokerjax.broker.game import SEEN, Broker
from brokerjax.game.observation import Columns
from brokerjax.pytrees import row_of
from brokerjax.settings import PyTree


class Estimate(NamedTuple):
    seen: Columns  # at the last step
    hidden: jax.Array  # [paths, 4]: informed inventory, signal, uninformed flow, order noise


def _pseudo_inverse(covariance: np.ndarray) -> np.ndarray:
    """Through the correlations, so that what counts as negligible does not depend on units."""
    spread = np.sqrt(np.maximum(np.diag(covariance), 0))
    units = np.outer(*[np.where(spread > 0, spread, 1)] * 2)
    return np.linalg.pinv(covariance / units, 1e-12) / units


def filter_matrices(
    p: Broker, informed_gains: np.ndarray, sees_flow: bool
) -> tuple[np.ndarray, ...]:
    """For each step: how the hidden state shows, the Kalman gain, and how the state moves.

    It shows in all clients' flow, in the price's drift and, if that is seen, in uninformed flow.
    """
    steps = p.steps
    orders = np.column_stack([informed_gains[:, [1, 3, 4]], np.ones(steps)])
    shows = np.tile([[0, 0, 1.0, 0], [0, 1, 0, 0], [0, 0, sees_flow, 0]], (steps, 1, 1))
    shows[:, 0] += orders
    survival = [1, 1 - p.signal_reversion * p.dt, 1 - p.flow_reversion * p.dt, 0]
    moves = np.tile(np.diag(survival), (steps, 1, 1))
    moves[:, 0] += orders * p.dt
    order_noise = np.diag([0, 0, 0, (p.client_noise or 0) ** 2])
    shocks = np.diag([0, p.signal_volatility**2, p.flow_volatility**2, 0]) * p.dt + order_noise
    errors, doubt, gains = np.diag([0, p.price_volatility**2 / p.dt, 0]), order_noise, []
    for show, move in zip(shows, moves, strict=True):
        gains.append(doubt @ show.T @ _pseudo_inverse(show @ doubt @ show.T + errors))
        doubt = move @ (doubt - gains[-1] @ show @ doubt) @ move.T + shocks
    return shows, np.stack(gains), moves


class Kalman(Estimating):
    """Also knows the size of the noise in the informed trader's orders."""

    matrices: tuple[PyTree, ...]
    information: str = struct.field(pytree_node=False)

    @property
    def observation_names(self) -> tuple[str, ...]:
        return (*SEEN[self.information], "price_change")

    def initial_carry(self, paths: int) -> Estimate:
        hidden = jnp.zeros((paths, 4)).at[:, 0].set(self.game.initial_informed_inventory)
        return Estimate(dict.fromkeys(self.observation_names, jnp.zeros(paths)), hidden)

    def estimate(self, carry: Estimate, seen: Columns) -> tuple[Estimate, jax.Array]:
        before, last = carry.seen, self.step_of(seen) - 1
        (show, gain, move), rule = row_of(self.matrices, last), row_of(self.informed_gains, last).T
        foreseen = rule[0] * before["broker_inventory"] + rule[2] * before["impact"]

        def speed_of(name: str) -> jax.Array:
            return (seen[name] - before[name]) / seen["dt"]

        def times(matrices: jax.Array, vectors: jax.Array) -> jax.Array:
            return (matrices * vectors[..., None, :]).sum(-1)

        measured = [
            seen["last_action"] - speed_of("broker_inventory") - foreseen,
            speed_of("price_change") - speed_of("impact"),
            before.get("uninformed_flow", 0 * foreseen),
        ]
        surprise = jnp.stack(measured, -1) - times(show, carry.hidden)
        hidden = times(move, carry.hidden + times(gain, surprise))
        hidden = hidden.at[:, 0].add(foreseen * seen["dt"])
        hidden = jnp.where(seen["time"][:, None] > 0, hidden, carry.hidden)
        flow = seen.get("uninformed_flow", hidden[:, 2])
        x = jnp.stack([seen["broker_inventory"], hidden[:, 0], seen["impact"], hidden[:, 1], flow])
        return Estimate(seen, hidden), x
