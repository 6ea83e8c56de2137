"""Interpolation on a grid whose axes are spaced in any way.

Everything about the spacing is tabulated, so one compiled program serves grids of any size.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

MOST_POINTS = 512  # on an axis
_BINS = 16_384  # of equal width, each of which knows the cell in which it begins
_PLACES, _POSITIONS, _FIRST, _IS_CURVED, _END, _ROW = 0, 4, 8, 9, 10, 11


class Lattice(NamedTuple):
    """A row for each axis. Positions are counted in bins from its first point.

    A cell's stencil is four points: their places in a table, their positions, which of them is
    the cell's first end, whether the axis has enough points for a curve, and where the cell ends.
    """

    origins: np.ndarray
    bin_widths: np.ndarray
    cells: np.ndarray  # [bins + 2]; the first and the last lie outside the axis
    stencils: np.ndarray  # [cells × 11]


def _stencil(positions: np.ndarray, cell: int, stride: int) -> list[float]:
    """For the cell below point number `cell`."""
    last = len(positions) - 1
    low = int(np.clip(cell - 1, 0, max(last - 1, 0)))
    points = np.arange(4) + np.clip(low - 1, 0, max(last - 3, 0))
    if last >= 8 and cell in (0, last + 1):
        # Outside, the curvature comes from points that are far apart, or its errors would grow.
        inward = np.array([0, 1, last // 4, last // 2])
        points = last - inward[::-1] if cell else inward
    padded = np.append(positions, positions[-1] + _BINS * np.arange(1, 4))
    first, end = np.flatnonzero(points == low)[0], np.append(positions, np.inf)[cell]
    return [*np.minimum(points, last) * stride, *padded[points], first, last >= 3, end]


def lattice_of(axes: Sequence[np.ndarray]) -> Lattice:
    bin_widths = np.array([(np.ptp(axis) or 1) / _BINS for axis in axes])
    cells, stencils = [], np.zeros((len(axes), MOST_POINTS + 1, _ROW))
    for index, axis in enumerate(axes):
        positions = (axis - axis[0]) / bin_widths[index]
        stride = math.prod(map(len, axes[index + 1 :]))
        cells.append(np.searchsorted(positions, np.arange(-1, _BINS + 1)))
        for cell in range(len(axis) + 1):
            stencils[index, cell] = _stencil(positions, cell, stride)
    origins = np.array([axis[0] for axis in axes])
    return Lattice(origins, bin_widths, np.array(cells), stencils.reshape(len(axes), -1))


def _positions(lattice: Lattice, x: jax.Array) -> jax.Array:
    return (x - lattice.origins[:, None]) / lattice.bin_widths[:, None]


def overshoot(lattice: Lattice, x: jax.Array) -> jax.Array:
    """How far each variable lies outside its axis, as a share of the axis."""
    return jnp.maximum(jnp.abs(_positions(lattice, x) / _BINS - 0.5) - 0.5, 0)


def _lookup(table: jax.Array | np.ndarray, places: jax.Array) -> jax.Array:
    return jnp.asarray(table).at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)


class _Along(NamedTuple):
    """One axis: the places that it reads, and how it combines their values."""

    places: list[jax.Array]
    combine: Callable[..., jax.Array]


Entry = Callable[[jax.Array | int], jax.Array]  # of each path's stencil


def _line(position: jax.Array, entry: Entry) -> tuple[list[jax.Array], jax.Array]:
    """The cell's ends, and how far along it a position lies."""
    first = entry(_FIRST).astype(int)
    low, high = (entry(_POSITIONS + first + end) for end in (0, 1))
    share = jnp.clip((position - low) / (high - low), 0, 1)
    return [entry(_PLACES + first + end) for end in (0, 1)], share


def linear(position: jax.Array, entry: Entry) -> _Along:
    places, share = _line(position, entry)
    return _Along(places, lambda low, high: low + share * (high - low))


def nearest(position: jax.Array, entry: Entry) -> _Along:
    places, share = _line(position, entry)
    return _Along([jnp.where(share > 0.5, places[1], places[0])], lambda value: value)


def cubic(position: jax.Array, entry: Entry) -> _Along:
    """The cubic through four points, with its curvature limited so that it makes no false peak.

    It bends at most twice as much as the flatter side, and rises wherever the points do. That
    leaves a parabola as it is, unless it peaks in an outermost cell.
    """
    at, first = [entry(_POSITIONS + index) for index in range(4)], entry(_FIRST)

    def pick(*options: jax.Array) -> jax.Array:
        return jnp.where(first == 0, options[0], jnp.where(first == 1, options[1], options[2]))

    by_gap = [1 / (at[index + 1] - at[index]) for index in range(3)]
    by_left, by_right, past = 1 / (at[2] - at[0]), 1 / (at[3] - at[1]), position - pick(*at)
    bow = past * (position - pick(*at[1:])) * entry(_IS_CURVED)
    lean = jnp.clip((position - pick(at[2], at[0], at[0] + at[1] - at[3])) / (at[3] - at[0]), -1, 2)

    def combine(*values: jax.Array) -> jax.Array:
        slopes = [(values[index + 1] - values[index]) * by_gap[index] for index in range(3)]
        left, right = (slopes[1] - slopes[0]) * by_left, (slopes[2] - slopes[1]) * by_right
        most = 2 * jnp.maximum(jnp.minimum(left, right), 0)
        least = 2 * jnp.minimum(jnp.maximum(left, right), 0)
        curvature = jnp.clip(left + lean * (right - left), least, most)
        is_monotone = (slopes[0] * slopes[1] >= 0) & (slopes[1] * slopes[2] >= 0)
        steepest = jnp.where(is_monotone, jnp.abs(pick(*slopes)) * pick(*by_gap), jnp.inf)
        return pick(*values) + past * pick(*slopes) + bow * jnp.clip(curvature, -steepest, steepest)

    return _Along([entry(_PLACES + index) for index in range(4)], combine)


def interpolate(
    lattice: Lattice,
    table: jax.Array | np.ndarray,
    x: jax.Array,
    manner: Callable[[jax.Array, Entry], _Along] = cubic,
) -> jax.Array:
    """`table` is flat, and `x` is [variables, paths]."""

    def axis_of(position: jax.Array, cells: jax.Array, stencils: jax.Array) -> _Along:
        cell = _lookup(cells, jnp.clip((position + 1).astype(int), 0, _BINS + 1)).astype(int)
        cell += position > _lookup(stencils, cell * _ROW + _END)
        return manner(position, lambda index: _lookup(stencils, cell * _ROW + index))

    axes = list(map(axis_of, _positions(lattice, x), lattice.cells, lattice.stencils))

    def along(axis: int, place: jax.Array) -> jax.Array:
        if axis == len(axes):
            return _lookup(table, place)
        places, combine = axes[axis]
        return combine(*(along(axis + 1, place + own.astype(int)) for own in places))

    return along(0, jnp.zeros((), int))
