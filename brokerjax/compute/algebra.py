"""Sums whose fastest form depends on the device."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.compute.devices import on_cpu
from brokerjax.settings import PyTree

_FEW_TERMS = 64
_SAMPLES_AT_ONCE = 2**16


def matrix_times_vector(matrices: jax.Array, vectors: jax.Array) -> jax.Array:
    """Over the last axes. Spelt out, a small product shares a kernel with its neighbours."""
    if math.prod(matrices.shape[-2:]) > _FEW_TERMS:
        return jnp.einsum("...ij,...j->...i", matrices, vectors)
    return (matrices * vectors[..., None, :]).sum(-1)


def map_steps(function: Callable[..., jax.Array], *arguments: PyTree) -> jax.Array:
    """`jax.vmap` in bounded memory, for arguments of [steps, paths, ...]."""
    steps, paths, *_ = jax.tree.leaves(arguments)[0].shape
    at_once = max(1, min(steps, _SAMPLES_AT_ONCE // paths))
    return jax.lax.map(lambda step: function(*step), arguments, batch_size=at_once)


def discounted_sums(terms: jax.Array, decay: jax.Array | float) -> jax.Array:
    """Σ_k decayᵏ terms[n + k] along the first axis."""
    if not on_cpu():
        # Each round doubles the reach of every sum, so a GPU launches log₂(steps) kernels.
        for reach in 2 ** np.arange((len(terms) - 1).bit_length()):
            later = jnp.concatenate([terms[reach:], jnp.zeros_like(terms[:reach])])
            terms = jax.lax.optimization_barrier(terms + jnp.power(decay, float(reach)) * later)
        return terms

    def earlier(later: jax.Array, term: jax.Array) -> tuple[jax.Array, jax.Array]:
        total = term + decay * later
        return total, total

    return jax.lax.scan(earlier, jnp.zeros_like(terms[0]), terms, reverse=True)[1]
