"""Temporal-difference errors and generalised advantage estimation over whole episodes."""

from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.platforms import on_cpu
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.simulator import Experience

# Bounds the critic's activations however many paths an update has; on a CPU, to fit its cache.
_SAMPLES_AT_ONCE = 2**16
_CPU_SAMPLES_AT_ONCE = 2**11
_ADVANTAGE_LIMIT = 10


def values_along(policy: Policy, carries: Any, observations: jax.Array) -> jax.Array:
    """The critic's values, [steps, paths]."""
    steps, paths, _ = observations.shape
    at_once = _CPU_SAMPLES_AT_ONCE if on_cpu() else _SAMPLES_AT_ONCE
    return jax.lax.map(
        lambda step: policy.value(*step),
        (carries, observations),
        batch_size=max(1, min(steps, at_once // paths)),
    )


def temporal_differences(
    policy: Policy, experience: Experience, discount: float
) -> tuple[jax.Array, jax.Array]:
    """Values V(x) and errors r + γV(x') − V(x), with nothing after the horizon.

    Where the step was mirrored, V(x') is the mean over both shocks. That has the same
    expectation, and the part of the noise that is linear in the shock cancels.
    """
    values = values_along(policy, experience.carries, experience.observations)
    later = values[1:]
    if experience.mirrored_observations is not None:
        carries = jax.tree.map(lambda leaf: leaf[1:], experience.carries)
        later = (later + values_along(policy, carries, experience.mirrored_observations[:-1])) / 2
    later = jnp.concatenate([later, jnp.zeros_like(values[:1])])
    return values, experience.rewards + (discount * later - values)


def discounted_sums(terms: jax.Array, decay: jax.Array | float) -> jax.Array:
    """Σ_k decayᵏ terms[n + k] along the first axis.

    For TD errors and decay γλ this is GAE (Schulman et al. 2016, arXiv:1506.02438).
    """
    chex.assert_rank(terms, {1, 2})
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


def standardise(
    advantages: jax.Array, mean: Callable[[jax.Array], jax.Array] = jnp.mean
) -> jax.Array:
    centred = advantages - mean(advantages)
    return centred / (jnp.sqrt(mean(centred**2)) + 1e-8)


def scale_robustly(advantages: jax.Array) -> jax.Array:
    """Scale by the mean size and clip, so that the huge errors of the last steps do not rule."""
    centred = advantages - advantages.mean()
    scaled = centred / (jnp.abs(centred).mean() + 1e-20)
    return jnp.clip(scaled, -_ADVANTAGE_LIMIT, _ADVANTAGE_LIMIT)
