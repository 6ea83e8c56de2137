"""What single steps tell about a game: which shocks matter, and where its variables end."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.compute.programs import program
from brokerjax.exact.action_search import Search
from brokerjax.exact.quadrature import LatticeRule, Quadrature, gauss_hermite
from brokerjax.game.dynamics import Dynamics, State
from brokerjax.rollout.faults import Played

_SITUATIONS, _DRAWS = 128, 128
_ORDERS, _MOST_SMOOTH_NODES = (3, 5, 9), 80
_TOLERANCE = 0.01  # of an outcome's standard deviation, in four situations of five


class Shocks(NamedTuple):
    matters: np.ndarray
    order: int | None  # of a Gauss–Hermite rule that does them justice, if they are smooth


def _outcomes(dynamics: Dynamics, *situations: jax.Array) -> jax.Array:
    def outcome(number: jax.Array, x: jax.Array, action: jax.Array, shock: jax.Array) -> jax.Array:
        after, found = dynamics.step(number, None, State(x, {}), action, shock)
        return jnp.vstack([after.x, found.reward])

    return jax.vmap(outcome, out_axes=1)(*situations)


class Probes:
    """Situations are steps, states and actions from a pilot run."""

    def __init__(self, dynamics: Dynamics, pilot: Played) -> None:
        self._dynamics, self._random = dynamics, np.random.default_rng(0)
        steps, _, paths = pilot.actions.shape
        self._numbers = self._random.integers(steps, size=_SITUATIONS, dtype=np.int32)
        chosen = self._numbers, slice(None), self._random.integers(paths, size=_SITUATIONS)
        self._x = np.repeat(pilot.x[chosen][..., None], _DRAWS, -1)
        self._actions = np.repeat(pilot.actions[chosen][:, None], _DRAWS, 1)

    def _play(self, x: np.ndarray, actions: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        """[variables and reward, situations, draws]."""
        inputs = (np.asarray(part, np.float32) for part in (x, actions, shocks))
        found = program(_outcomes, brief=True)(self._dynamics, self._numbers, *inputs)
        return np.asarray(found, float)

    def _wide_shocks(self) -> np.ndarray:
        return 1.5 * self._random.standard_normal((_SITUATIONS, self._dynamics.shocks, _DRAWS))

    def _moments(self, rule: Quadrature) -> tuple[np.ndarray, np.ndarray]:
        blocks = -(-int(rule.used) // _DRAWS)
        nodes = np.split(np.tile(rule.nodes[: blocks * _DRAWS].T, (_SITUATIONS, 1, 1)), blocks, -1)
        found = np.dstack([self._play(self._x, self._actions, own) for own in nodes])
        found, weights = np.nan_to_num(found, posinf=0, neginf=0), rule.weights[: blocks * _DRAWS]
        means = found @ weights
        return means, np.sqrt((found - means[..., None]) ** 2 @ weights)

    def shocks(self) -> Shocks:
        drawn, matters = self._wide_shocks(), np.zeros(self._dynamics.shocks, bool)
        usual = self._play(self._x, self._actions, drawn)
        for index, is_own in enumerate(np.eye(len(matters), dtype=bool)):
            other = np.where(is_own[:, None], self._wide_shocks(), drawn)
            changed = self._play(self._x, self._actions, other)
            matters[index] = not np.array_equal(usual, changed, equal_nan=True)
        means, spreads = self._moments(LatticeRule.of(matters, 1021, is_smooth=True).fixed(0.5))
        for order in (own for own in _ORDERS if own ** int(matters.sum()) <= _MOST_SMOOTH_NODES):
            own_means, own_spreads = self._moments(gauss_hermite(matters, order))
            own_spreads[-1] = spreads[-1]  # of the reward, only the mean counts
            errors = np.maximum(np.abs(own_means - means), np.abs(own_spreads - spreads))
            if (errors <= _TOLERANCE * spreads + 1e-6 * np.abs(means)).all(0).mean() >= 0.8:
                return Shocks(matters, order)
        return Shocks(matters, None)

    def reached(self, variable: int, start: float, search: Search) -> tuple[float, float]:
        """The least and the most that a variable becomes in one step from `start`."""
        x, shares = self._x.copy(), self._random.uniform(-1.1, 1.1, self._actions.shape) ** 3
        x[:, variable] = start
        rooms = np.where(shares > 0, search.high - search.rest, search.rest - search.low)
        found = self._play(x, search.rest + shares * rooms, self._wide_shocks())[variable]
        return np.fmin.reduce(found, None), np.fmax.reduce(found, None)
