"""Temporal-difference errors, whose discounted sums are GAE (arXiv:1506.02438), and scaling."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from brokerjax.compute.algebra import map_steps
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.simulator import Experience

_ADVANTAGE_LIMIT = 10


def temporal_differences(
    policy: Policy, experience: Experience, discount: float
) -> tuple[jax.Array, jax.Array]:
    """Values V(x) and errors r + γV(x') − V(x), with nothing after the horizon.

    Where the step was mirrored, V(x') is the mean over both shocks. That has the same
    expectation, and the part of the noise that is linear in the shock cancels.
    """
    values = map_steps(policy.value, experience.carries, experience.observations)
    later = values[1:]
    if experience.mirrored_observations is not None:
        carries = jax.tree.map(lambda leaf: leaf[1:], experience.carries)
        later = (
            later + map_steps(policy.value, carries, experience.mirrored_observations[:-1])
        ) / 2
    later = jnp.concatenate([later, jnp.zeros_like(values[:1])])
    return values, experience.rewards + (discount * later - values)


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
