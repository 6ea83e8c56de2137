"""Where a grid's points go: over all that play has reached, and densest where good play goes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from brokerjax.exact.action_search import Search
from brokerjax.exact.lattice import MOST_POINTS
from brokerjax.numerical.probes import Probes

# In widths of what good play visits: the room beyond it, and the least and most that will do.
_MARGIN, _LEAST_MARGIN, _MOST_MARGIN = 0.3, 0.05, 50
_MOST_WHOLE_VALUES = 2000


class Range(NamedTuple):
    """Of one variable."""

    low: float
    high: float
    unit: float  # between the only values that it takes, or 0
    visits: np.ndarray  # quantiles of good play
    is_cramped: bool = False  # whether good play came up against the range before this one

    @property
    def values(self) -> float:
        """How many it can take."""
        if self.high == self.low:
            return 1
        return round((self.high - self.low) / self.unit) + 1 if self.unit else math.inf

    def points(self, count: int) -> np.ndarray:
        if self.values <= count:
            return np.linspace(self.low, self.high, int(self.values))
        fine, width = np.linspace(self.low, self.high, 8192), self.high - self.low
        # Heavy tails let the spacing grow smoothly, however far the range reaches.
        blur = max(0.35 * self.visits.std() or width / 20, width / 2000)
        density = ((blur + np.abs(fine[:, None] - self.visits)) ** -2).sum(1).cumsum()
        points = np.interp(np.linspace(density[0], density[-1], count), density, fine)
        if self.unit:
            return np.unique(self.low + np.round((points - self.low) / self.unit) * self.unit)
        if points[1] < 0 < points[-2]:  # values often have a kink at zero
            points[np.abs(points).argmin()] = 0
        return points


def _unit(values: np.ndarray) -> float:
    if not (width := np.ptp(values)):
        return 0.0
    gaps = np.diff(np.unique(values))
    cells = round(width / gaps[gaps > 1e-5 * width].min(initial=width))
    places = (values - values.min()) / width * cells
    is_whole = cells < _MOST_WHOLE_VALUES and np.abs(places - places.round()).max() < 0.01
    return width / cells if is_whole else 0.0


def fitted_range(
    variable: int,
    seen: np.ndarray,
    visited: np.ndarray,
    earlier: Range | None,
    probes: Probes,
    search: Search,
) -> Range:
    """`seen` are the values in a pilot run of twins, and `visited` those under the best policy."""
    everything = np.append(seen, visited)
    unit, width = _unit(everything), np.ptp(visited)
    is_exogenous, is_cramped, edges = not np.diff(np.split(seen, 2, -1), axis=0).any(), False, []
    for side in (-1, 1):  # edges are worked out as upper ones
        farthest, own = (side * everything).max(), (side * visited).max()
        beyond = max(side * end for end in probes.reached(variable, side * farthest, search))
        edge = max(farthest, own + max(_MARGIN * width, 2 * unit))
        if beyond <= farthest + 1e-6 * np.ptp(everything):  # the game lets it go no farther
            edge = farthest
        elif (
            side < 0
            and farthest < 0 <= edge
            and probes.reached(variable, -farthest / 1e3, search)[0] > 0
        ):
            edge = farthest / 2  # it stays positive, as a price does
        elif earlier is None and not is_exogenous:
            edge = max(edge, min(beyond, farthest + _MOST_MARGIN * (width or np.inf)))
        elif earlier is not None and not is_exogenous:
            old = max(side * earlier.low, side * earlier.high)
            if own + _LEAST_MARGIN * width >= old:
                is_cramped, old = True, old + max(earlier.high - earlier.low, beyond - farthest)
            edge = min(max(edge, old), own + _MOST_MARGIN * (width or np.inf))
        edges.append(side * (own + math.ceil((edge - own) / unit - 0.01) * unit if unit else edge))
    visits = np.quantile(visited, (np.arange(64) + 0.5) / 64)
    return Range(edges[0], edges[1], unit, visits, is_cramped)


def point_counts(ranges: Sequence[Range], total: int) -> list[int]:
    """At most `total` in all. What a variable with few values leaves over goes to the others."""
    counts, left = [0] * len(ranges), float(total)
    for taken, index in enumerate(np.argsort([own.values for own in ranges])):
        share = int(left ** (1 / (len(ranges) - taken)) + 1e-6)
        counts[index] = int(min(ranges[index].values, share, MOST_POINTS))
        left /= counts[index]
    return counts
