"""How much a trader who knew a path's shocks could gain on the reference, less a fair fee.

This is an information relaxation (Brown, Smith and Sun 2010). She pays surprise·x for moving each
next state x from the reference's, which on average costs a trader without foresight nothing. So
her mean gain bounds the optimum's. Any marginal costs bound her gain in turn, by convex duality.
Arrays are [steps, paths, ...].
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.exact.bracket import BracketAnswer, times
from brokerjax.game.actions import clip, shrunk
from brokerjax.settings import PyTree

_POWER_ROUNDS = 20


class ClosedLoop(NamedTuple):
    """Of the optimum without a spread, in which u = Kx + v moves x to carries·x + pushes·v."""

    gains: np.ndarray
    carries: np.ndarray
    pushes: np.ndarray
    softness: np.ndarray  # the inverse of the curvature

    def later_slopes(
        self, marginal_costs: jax.Array, surprises: jax.Array
    ) -> tuple[jax.Array, ...]:
        """Of later costs and fees: in each step's actions, and in the state that follows it."""

        def earlier(later: jax.Array, row: PyTree) -> tuple[jax.Array, jax.Array]:
            carry, own_costs, surprise = row
            return own_costs + times(carry.T, later - surprise), later - surprise

        rows = self.carries, times(self.gains.mT, marginal_costs), surprises
        slopes = jax.lax.scan(earlier, jnp.zeros_like(surprises[0]), rows, reverse=True)[1]
        return times(self.pushes.mT, slopes), slopes

    def gain_from(self, slopes: jax.Array) -> jax.Array:
        """On each path, from following these slopes of the loss to its minimum."""
        return (slopes * times(self.softness, slopes)).sum((0, 2)) / 4


def _stiffness(loop: ClosedLoop, preconditioner: jax.Array) -> jax.Array:
    """A bound on the dual's curvature, by power iteration."""
    nothing, root = jnp.zeros((len(loop.gains), 1, loop.carries.shape[-1])), preconditioner**0.5

    def gain(costs: jax.Array) -> jax.Array:
        return loop.gain_from(root * costs + loop.later_slopes(root * costs, nothing)[0]).sum()

    def stretch(_: int, vector: jax.Array) -> jax.Array:
        return jax.grad(gain)(vector / jnp.linalg.norm(vector))

    start = jax.random.normal(jax.random.key(0, impl="threefry2x32"), root.shape)
    return 1.2 * jnp.linalg.norm(jax.lax.fori_loop(0, _POWER_ROUNDS, stretch, start))


def gaps(
    answer: BracketAnswer,
    loop: ClosedLoop,
    misses: jax.Array,
    actions: jax.Array,
    marginal_costs: jax.Array,
    surprises: jax.Array,
    rounds: int,
) -> jax.Array:
    """A bound for each path, valid after any number of `rounds` of accelerated descent (FISTA).

    `misses` are the reference's u − Kx, and `marginal_costs` hold at its `actions`.
    """
    curvature, spreads = answer.linear.curvature, answer.spreads[:, None]
    pulls, preconditioner = 2 * times(curvature, misses), jnp.diagonal(curvature, 0, 1, 2)[:, None]
    rate = preconditioner / _stiffness(loop, preconditioner)

    def smooth_gain(costs: jax.Array) -> jax.Array:
        return loop.gain_from(pulls + costs + loop.later_slopes(costs, surprises)[0])

    def bound(costs: jax.Array, held_at: jax.Array) -> jax.Array:
        slack = spreads * (jnp.abs(actions) - jnp.abs(held_at)) - costs * (actions - held_at)
        return smooth_gain(costs) + slack.sum((0, 2))

    def descend(number: jax.Array, found: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        costs, before, _ = found
        ahead = costs + number / (number + 3) * (costs - before)
        wanted = ahead / rate + actions - jax.grad(lambda at: smooth_gain(at).sum())(ahead)
        held_at = clip(shrunk(wanted, spreads / rate), answer.dynamics.bounds)
        return rate * (wanted - held_at), costs, held_at

    start = marginal_costs, marginal_costs, actions
    costs, _, held_at = jax.lax.fori_loop(0, rounds, descend, start)
    return jnp.fmin(bound(costs, held_at), bound(marginal_costs, actions))
