"""How finely each level of a grid is worked out, and about how long that takes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from brokerjax.exact.action_search import lines
from brokerjax.exact.quadrature import MOST_NODES, LatticeRule, Quadrature, gauss_hermite
from brokerjax.game.base import Game
from brokerjax.numerical.box import Range, point_counts
from brokerjax.numerical.probes import Shocks

LEVELS = 6
SURVEYED_PATHS = 512
_FIRST_POINTS = {1: 48, 2: 15, 3: 9}  # on an axis, by the number of variables
_FINER = 1.5
_USUAL_STEPS = 50  # with fewer, a shock crosses more kinks, and more nodes cost no more time
_MOST_ORDER = 24  # higher ones only add nodes far out in the tails
# For one state, action and shock on two cores. Measured once, so that `auto` is alike everywhere.
_SECONDS = {1: 1.2e-8, 2: 3.5e-8, 3: 8e-8}
_SMALL_JOB = 0.06  # seconds, up to which the first level takes more shocks and actions


class Effort(NamedTuple):
    """Each part grows with the level, so that two levels differ by the error of every part."""

    game: Game
    shocks: Shocks
    level: int
    counts: list[int]
    tries: int
    nodes: int

    @classmethod
    def of(cls, game: Game, shocks: Shocks, ranges: Sequence[Range], level: int) -> "Effort":
        counts, size = point_counts(ranges, most_points(game, level)), int(shocks.matters.sum())
        # Worth is a staircase in an action that moves a variable by whole units.
        tries = (4 + level // 2) * (4 if any(own.unit for own in ranges) else 1)
        order = shocks.order and shocks.order + level - (size > 1)
        nodes = order**size if order else (16 if size == 1 else 48) * 2**level
        nodes = max(nodes, nodes * _USUAL_STEPS // game.steps)
        least = cls(game, shocks, level, counts, tries, min(nodes, MOST_NODES))
        spare = max(1, _SMALL_JOB * 2**level / least.seconds) ** 0.5
        return least._replace(
            tries=min(int(tries * spare), 32 * (level + 1)),
            nodes=min(int(least.nodes * spare), MOST_NODES),
        )

    @property
    def block(self) -> int:
        """States that a CPU takes at once."""
        return 128 if math.prod(self.counts) > 40 else 16

    @property
    def refinements(self) -> int:
        return 4 + self.level

    def quadrature(self, number: int) -> Quadrature:
        matters, order = self.shocks
        if order is None:  # shifted from step to step, so that errors at a jump cancel
            return LatticeRule.of(matters, self.nodes, False).fixed((0.5 + 0.618034 * number) % 1)
        # A kink in the final reward is still sharp in the last few steps.
        nodes = min(self.nodes * (4 if number >= self.game.steps - 3 else 1), MOST_NODES)
        if (size := int(matters.sum())) == 1 and nodes > _MOST_ORDER:
            return LatticeRule.of(matters, nodes, is_smooth=True).fixed(0.5)
        return gauss_hermite(matters, min(int(nodes ** (1 / (size or 1)) + 1e-6), _MOST_ORDER))

    @property
    def seconds(self) -> float:
        game, searched = self.game, 2 * self.tries + 1 + self.refinements
        states = math.prod(self.counts) + self.block  # the last blocks are padded
        each_step = states * (searched * lines(len(game.action_names)) + 1)
        each_step = (each_step + 3 * SURVEYED_PATHS) * self.nodes
        each_step += 2 * SURVEYED_PATHS * len(scoring_rule(self.shocks).cube)
        return game.steps * (each_step * _SECONDS[len(self.counts)])


def most_points(game: Game, level: int) -> int:
    variables = len(game.state_names)
    return int(round(_FIRST_POINTS[variables] * _FINER**level) ** variables)


def scoring_rule(shocks: Shocks) -> LatticeRule:
    size, is_smooth = int(np.sum(shocks.matters)), shocks.order is not None
    count = (1, 12, 34, 61)[min(size, 3)] if is_smooth else (64, 89, 127)[min(size, 3) - 1]
    return LatticeRule.of(shocks.matters, count, is_smooth)
