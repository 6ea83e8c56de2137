"""The reference of a linear-quadratic game that also has a spread or bounds.

With K and H of the game without them, any policy's payoff is that game's value less
E Σ [H(u − Kx)² + spread·|u|]. A network supplies what the spread and bounds add to later losses.
"""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.compute.devices import full_precision
from brokerjax.exact.answers import LinearAnswer, NumericalAnswer
from brokerjax.exact.forecaster import Forecast, Forecaster, Inputs
from brokerjax.game.actions import clip, shrunk
from brokerjax.pytrees import row_of
from brokerjax.settings import PyTree

_SWEEPS = 6  # toward the best of several actions whose curvature ties them together


class Scales(NamedTuple):
    centres: PyTree  # these two are of the variables
    sizes: PyTree
    pulls: PyTree  # [actions, parts]
    forecast: Forecast


def times(matrix: jax.Array | np.ndarray, rows: jax.Array | np.ndarray) -> jax.Array:
    """The matrix times each row."""
    return jnp.matmul(rows, matrix.mT, precision=full_precision())


class BracketAnswer(NumericalAnswer):
    kind: ClassVar = "bracket"

    linear: LinearAnswer
    spreads: np.ndarray  # [steps, actions]
    moving_shocks: np.ndarray  # 1 for each that moves a variable, and 0 for others
    own_shocks: np.ndarray  # [steps, actions, shocks]: of unit length, each moves one action's pull
    directions: np.ndarray  # [actions, variables]: the sign with which one moves the other
    scales: Scales
    weights: PyTree

    def pulls(self, number: jax.Array | int, x: jax.Array) -> jax.Array:
        """How hard the game without a spread pulls at each action, [paths, actions, parts].

        The first part is the whole, and the second comes from the variables that actions move.
        """
        curvature, rule = row_of((self.linear.curvature, self.linear.rule), number)
        gains, is_moved = 2 * times(rule.T, curvature), jnp.any(self.directions, 0)
        whole, moved = (
            times(gains[:, :-1], x.T) + gains[:, -1],
            times(gains[:, :-1] * is_moved, x.T),
        )
        return jnp.stack([whole, moved], -1)

    def inputs(self, number: jax.Array | int, x: jax.Array) -> Inputs:
        steps, scales, pulls = len(self.spreads), self.scales, self.pulls(number, x)
        left = jnp.full((x.shape[1], 1), steps - number, float)
        clock = jnp.hstack([2 * left / steps - 1, jnp.log(left / steps) / 2, 2 / left])
        pull = pulls[..., 0] / scales.forecast.slope
        bounded = 2 * pull / jnp.sqrt(4 + pull**2)
        clocks = jnp.broadcast_to(clock[:, None], (*pull.shape, 3))
        return Inputs(
            jnp.hstack([clock, (x.T - scales.centres) / scales.sizes, bounded]),
            jnp.dstack([clocks, pulls / scales.pulls, bounded]),
        )

    def news(self, number: jax.Array | int, shock: jax.Array) -> Inputs:
        """Functions of a step's shocks whose mean is zero."""
        own_shocks = row_of(self.own_shocks, number)
        own, variances = times(own_shocks, shock.T), (own_shocks**2).sum(1)
        common = [part * self.moving_shocks for part in (shock.T, (shock.T**2 - 1) / 2)]
        return Inputs(jnp.hstack(common), jnp.stack([own, (own**2 - variances) / 2], -1))

    def forecast(self, inputs: Inputs, news: Inputs) -> Forecast:
        found = Forecaster().apply(self.weights, inputs, news, self.directions)
        return Forecast(*jax.tree.map(jnp.multiply, found, self.scales.forecast))

    def _slope(self, number: jax.Array | int, x: jax.Array) -> jax.Array:
        no_shock = jnp.zeros((len(self.moving_shocks), x.shape[1]))
        return self.forecast(self.inputs(number, x), self.news(number, no_shock)).slope

    def choice(self, number: jax.Array | int, x: jax.Array, slope: jax.Array) -> PyTree:
        """The action that minimises this step's loss + slope·u, and the marginal cost there."""
        curvature, spread = row_of((self.linear.curvature, self.spreads), number)
        action = free = self.linear.action(number, x)
        stiffness = 2 * jnp.abs(curvature).sum(1)  # at least the curvature, so each sweep gains
        for _ in range(1 if len(spread) == 1 else _SWEEPS):
            wanted = action - (2 * times(curvature, action - free) + slope) / stiffness
            action = clip(shrunk(wanted, spread / stiffness), self.dynamics.bounds)
        return action, stiffness * (wanted - action)

    def action(self, number: jax.Array | int, x: jax.Array) -> jax.Array:
        return self.choice(number, x, self._slope(number, x))[0]

    def plain_loss(self, number: jax.Array | int, x: jax.Array, action: jax.Array) -> jax.Array:
        paid = (row_of(self.spreads, number) * jnp.abs(action)).sum(-1)
        return self.linear.regret(number, x, action) + paid

    def regret(self, number: jax.Array | int, x: jax.Array, action: jax.Array) -> jax.Array:
        slope = self._slope(number, x)
        best = self.choice(number, x, slope)[0]
        now = self.plain_loss(number, x, action) - self.plain_loss(number, x, best)
        return jnp.maximum(now + (slope * (action - best)).sum(-1), 0)

    def ceiling(self) -> jax.Array:
        return jnp.asarray(self.linear.value)

    def loss(
        self, number: jax.Array | int, x: jax.Array, action: jax.Array, shock: jax.Array
    ) -> jax.Array:
        surprise = self.forecast(self.inputs(number, x), self.news(number, shock)).loss_surprise
        return self.plain_loss(number, x, action) - surprise
