"""Interpolation on a grid whose axes are spaced in any way.

Everything about the spacing is tabulated, so one compiled program serves grids of any size.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

MOST_POINTS = 512  # on an axis
_BINS = 16_384  # of equal width, each of which knows its cell
_NOWHERE = 1e9  # where an unused point of a stencil lies, so that it changes no weight


class Lattice(NamedTuple):
    """A row for each axis. Positions are counted in bins from its first point."""

    origins: np.ndarray
    bin_widths: np.ndarray
    cells: np.ndarray  # [bins + 2]; the first and the last lie outside the axis
    stencils: np.ndarray  # [cells, 3, points]: places in a table, positions and Lagrange's factors


def _stencil(positions: np.ndarray, cell: int, width: int) -> np.ndarray:
    """The points that serve the cell below point number `cell`."""
    last = len(positions) - 1
    if 0 < cell <= last:
        return np.arange(min(width, last + 1)) + max(0, min(cell - width // 2, last + 1 - width))
    # Beyond the edge, a parabola through points that are far apart, or errors would be magnified.
    inward = np.unique(np.ceil(np.array([0, 0.25, 0.5][:width]) * last).astype(int))
    inward = np.arange(min(3, width, last + 1)) if last < 4 else inward
    return last - inward if cell else inward


def lattice_of(axes: Sequence[np.ndarray], width: int) -> Lattice:
    """For polynomials through `width` points an axis: 2 for lines and 4 for cubics."""
    bin_widths = np.array([(np.ptp(axis) or 1) / _BINS for axis in axes])
    cells, stencils = [], np.zeros((len(axes), MOST_POINTS + 1, 3, width))
    stencils[:, :, 1] = _NOWHERE
    for index, axis in enumerate(axes):
        positions = (axis - axis[0]) / bin_widths[index]
        stride = math.prod(map(len, axes[index + 1 :]))
        cells.append(np.searchsorted(positions, np.arange(-1, _BINS + 1) + 0.5))
        for cell, (places, at, factors) in enumerate(stencils[index, : len(axis) + 1]):
            used = len(points := _stencil(positions, cell, width))
            places[:used], at[:used] = points * stride, positions[points]
            factors[:used] = 1 / (at[:used, None] - at + np.eye(used, width)).prod(1)
    return Lattice(np.array([axis[0] for axis in axes]), bin_widths, np.array(cells), stencils)


def _positions(lattice: Lattice, x: jax.Array) -> jax.Array:
    return (x - lattice.origins[:, None]) / lattice.bin_widths[:, None]


def overshoot(lattice: Lattice, x: jax.Array) -> jax.Array:
    """How far each variable lies outside its axis, as a share of the axis."""
    return jnp.maximum(jnp.abs(_positions(lattice, x) / _BINS - 0.5) - 0.5, 0)


def _lookup(table: jax.Array | np.ndarray, places: jax.Array) -> jax.Array:
    return jnp.asarray(table).at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)


def interpolate(
    lattice: Lattice, table: jax.Array | np.ndarray, x: jax.Array, is_nearest: bool = False
) -> jax.Array:
    """`table` is flat, and `x` is [variables, paths]. A line may give way to its nearest point."""
    width, stencils = lattice.stencils.shape[-1], []
    for axis, position in enumerate(_positions(lattice, x)):
        bins = jnp.clip((position + 1).astype(int), 0, _BINS + 1)
        row = _lookup(lattice.cells[axis], bins).astype(int) * 3 * width
        entries = [_lookup(lattice.stencils[axis].ravel(), row + i) for i in range(3 * width)]
        gaps = [position - at for at in entries[width : 2 * width]]
        weights = [
            math.prod(gaps[:i] + gaps[i + 1 :], start=factor)
            for i, factor in enumerate(entries[2 * width :])
        ]
        if is_nearest:
            weights = [weights[0] >= weights[1], weights[0] < weights[1]]
        stencils.append([(entries[i].astype(int), weights[i]) for i in range(width)])

    def along(axis: int, place: jax.Array | int) -> jax.Array:
        if axis == len(stencils):
            return _lookup(table, jnp.asarray(place))
        parts = (weight * along(axis + 1, place + own) for own, weight in stencils[axis])
        return sum(parts, jnp.zeros(()))

    return along(0, 0)
