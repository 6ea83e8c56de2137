"""Means over one step's shocks, from a few of their values."""

from collections.abc import Callable
from functools import cache
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr, ndtri
from scipy import special

from brokerjax.settings import PyTree

MOST_NODES = 1024
_NEGLIGIBLE = 1e-8  # a weight
_hermite = cache(special.roots_hermitenorm)


class Quadrature(NamedTuple):
    """Only the first `used` rows count, so that rules of all sizes share a compiled program."""

    nodes: np.ndarray  # [MOST_NODES, shocks]
    weights: np.ndarray
    used: np.ndarray

    def mean(self, of: Callable[[jax.Array], PyTree], like: PyTree) -> PyTree:
        def add(index: jax.Array, total: PyTree) -> PyTree:
            node, weight = jnp.asarray(self.nodes)[index], jnp.asarray(self.weights)[index]
            return jax.tree.map(lambda old, new: old + weight * new, total, of(node[:, None]))

        zeros = jax.tree.map(jnp.zeros_like, like)
        return jax.lax.fori_loop(0, jnp.asarray(self.used, int), add, zeros)


def _padded(matters: np.ndarray, nodes: np.ndarray, weights: np.ndarray) -> Quadrature:
    kept = np.flatnonzero(weights > _NEGLIGIBLE * weights.sum())
    rule = Quadrature(
        np.zeros((MOST_NODES, len(matters))), np.zeros(MOST_NODES), np.array(len(kept))
    )
    rule.nodes[: len(kept), matters] = nodes[kept]
    rule.weights[: len(kept)] = weights[kept] / weights[kept].sum()
    return rule


def gauss_hermite(matters: np.ndarray, order: int) -> Quadrature:
    """For smooth functions of the shocks that `matters` marks."""
    nodes, weights = _hermite(order)
    picks = np.array(list(product(range(order), repeat=int(matters.sum()))), int)
    return _padded(matters, nodes[picks], weights[picks].prod(1))


@cache
def _korobov(count: int, size: int) -> np.ndarray:
    """`count` points that are evenly spread over a unit cube whose opposite faces are joined."""

    def points(base: int) -> np.ndarray:
        return np.outer(np.arange(count), [pow(base, i, count) for i in range(size)]) / count % 1

    def roughness(cube: np.ndarray) -> float:
        return float((1 + 6 * (cube**2 - cube + 1 / 6)).prod(1).mean())

    return min(map(points, range(1, count // 2 + 1 if size > 1 else 2)), key=roughness)


class LatticeRule(NamedTuple):
    """Evenly spread points of a widened normal law, weighted back to the standard one.

    Shifted at random they give a mean with no bias, even of a function that jumps.
    """

    cube: np.ndarray  # [nodes, shocks]
    widths: np.ndarray  # [shocks]; 1 for a shock that does not matter

    @classmethod
    def of(cls, matters: np.ndarray, count: int, is_smooth: bool) -> "LatticeRule":
        size, cube = int(matters.sum()), np.zeros((count, len(matters)))
        cube[:, matters] = _korobov(count, size)
        # Widening tames the tails, but leaves fewer points to find a jump with.
        return cls(cube, 1 + matters * (1.5 if is_smooth else 0.4) / max(size, 1))

    def fixed(self, shift: float) -> Quadrature:
        normal = special.ndtri((self.cube + shift / len(self.cube)) % 1)
        weights = np.exp((1 - self.widths**2) * normal**2 / 2).prod(1)
        return _padded(np.ones(len(self.widths), bool), self.widths * normal, weights)

    def mean(self, of: Callable[[jax.Array], jax.Array], shock: jax.Array) -> jax.Array:
        """Each path's own `shock` supplies its shift."""
        shift, widths = ndtr(shock), self.widths[:, None]

        def add(total: jax.Array, point: jax.Array) -> tuple[jax.Array, None]:
            normal = ndtri(jnp.clip((point[:, None] + shift) % 1, 1e-7, 1 - 1e-7))
            weight = (widths * jnp.exp((1 - widths**2) * normal**2 / 2)).prod(0)
            found = of(widths * normal)
            return total + jnp.where(jnp.isfinite(found), weight * found, 0), None

        return jax.lax.scan(add, jnp.zeros(shock.shape[-1]), jnp.asarray(self.cube))[0] / len(
            self.cube
        )
