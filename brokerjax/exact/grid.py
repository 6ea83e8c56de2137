"""Dynamic programming on a grid of states, from the game's own `step`."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.exact.action_search import Search, best_actions
from brokerjax.exact.answers import NumericalAnswer
from brokerjax.exact.lattice import Lattice, interpolate, linear, nearest, overshoot
from brokerjax.exact.quadrature import LatticeRule, Quadrature
from brokerjax.game.actions import clip
from brokerjax.game.dynamics import Dynamics, State
from brokerjax.pytrees import row_of
from brokerjax.settings import PyTree

_LEEWAY = 0.3  # the share of an axis by which an action may lead outside it


class Stage(NamedTuple):
    """One step, with the values that follow it."""

    dynamics: Dynamics
    number: PyTree
    lattice: Lattice
    later: PyTree
    highest: PyTree  # of those values
    quadrature: Quadrature

    @property
    def is_last(self) -> PyTree:
        return self.number == self.dynamics.game.steps - 1

    def worth(self, x: jax.Array, action: jax.Array, shock: jax.Array) -> tuple[jax.Array, ...]:
        """The reward and the value of the next state together, and that state."""
        shock = jnp.broadcast_to(shock, (len(shock), len(action)))
        after, outcome = self.dynamics.step(self.number, None, State(x, {}), action, shock)
        later = interpolate(self.lattice, jnp.asarray(self.later), after.x)
        # Outside the grid nothing is better than its best, or guesses would feed on each other.
        is_outside = overshoot(self.lattice, after.x).any(0)
        later = jnp.where(is_outside, jnp.minimum(later, self.highest), later)
        return outcome.reward + jnp.where(self.is_last, outcome.final_reward, later), after.x

    def mean_worth(self, x: jax.Array, action: jax.Array) -> tuple[jax.Array, ...]:
        worth, after = self.quadrature.mean(lambda shock: self.worth(x, action, shock), (x[0], x))
        return jnp.where(jnp.isfinite(worth), worth, -jnp.inf), after


def _solve_block(stage: Stage, search: Search, x: jax.Array) -> tuple[jax.Array, jax.Array]:
    # Values far beyond the grid are guesses, and a search would seek out their errors. A tighter
    # limit would put kinks in the values.
    at_rest = stage.mean_worth(x, jnp.tile(search.rest, (x.shape[1], 1)))[1]
    allowed = overshoot(stage.lattice, at_rest) + jnp.where(stage.is_last, jnp.inf, _LEEWAY)

    def worth(action: jax.Array) -> jax.Array:
        found, after = stage.mean_worth(x, action)
        return jnp.where((overshoot(stage.lattice, after) > allowed).any(0), -jnp.inf, found)

    return best_actions(worth, search, x.shape[1])


def solve_states(states: jax.Array, used: jax.Array, stage: Stage, search: Search) -> jax.Array:
    """For the first `used` of [blocks, variables, states]: values, and then the best actions."""

    def add(index: jax.Array, found: jax.Array) -> jax.Array:
        actions, values = _solve_block(stage, search, states[index])
        return found.at[index].set(jnp.vstack([values, actions.T]))

    nothing = jnp.zeros((len(states), 1 + len(search.rest), states.shape[-1]))
    return jax.lax.fori_loop(0, used, add, nothing)


class GridAnswer(NumericalAnswer):
    """Values are kept less a level for each step, so that float32 holds their differences."""

    kind: ClassVar = "grid"

    lattice: Lattice
    values: np.ndarray  # [steps, points]
    level_drops: np.ndarray  # [steps]: each step's level less the next one's
    actions: np.ndarray  # [steps, actions, points]
    rest: np.ndarray
    quadrature: Quadrature
    scoring: LatticeRule

    def _stage(self, number: jax.Array | int) -> Stage:
        later = row_of(self.values, jnp.minimum(number + 1, len(self.values) - 1))
        return Stage(self.dynamics, number, self.lattice, later, later.max(), self.quadrature)

    def _value(self, number: jax.Array | int, x: jax.Array) -> jax.Array:
        """Less the level of the next step."""
        values, drop = row_of((self.values, self.level_drops), number)
        return interpolate(self.lattice, values, x) + drop

    def action(self, number: jax.Array | int, x: jax.Array) -> jax.Array:
        """The best of three, since a blend of neighbours would blur a kink or a jump."""
        stage, tables = self._stage(number), row_of(self.actions, number)
        blended, closest = (
            jnp.stack([interpolate(self.lattice, table, x, manner) for table in tables], -1)
            for manner in (linear, nearest)
        )
        resting = jnp.where(closest == self.rest, self.rest, blended)
        options = clip(jnp.stack([resting, blended, closest]), self.dynamics.bounds)
        worths = jax.lax.map(lambda option: stage.mean_worth(x, option)[0], options)
        return jnp.take_along_axis(options, worths.argmax(0)[None, :, None], 0)[0]

    def regret(self, number: jax.Array | int, x: jax.Array, action: jax.Array) -> jax.Array:
        return jnp.maximum(self._value(number, x) - self._stage(number).mean_worth(x, action)[0], 0)

    def ceiling(self) -> jax.Array:
        start = self.dynamics.start(jnp.zeros((self.dynamics.shocks, 1))).x
        return self._value(0, start)[0] + self.level_drops[1:].sum()

    def loss(
        self, number: jax.Array | int, x: jax.Array, action: jax.Array, shock: jax.Array
    ) -> jax.Array:
        """V − Q, which sums to the ceiling less the payoff whatever V is."""
        stage, value = self._stage(number), self._value(number, x)
        return self.scoring.mean(lambda node: value - stage.worth(x, action, node)[0], shock)
