"""What pairing means for a model-free agent: the noise it explores with, and its critic's loss."""

import jax
import jax.numpy as jnp
import optax

from brokerjax.agents.settings.common import ModelFreeSettings
from brokerjax.networks.features import Features
from brokerjax.rollout.simulator import twin_difference


def exploration_noise(settings: ModelFreeSettings, key: jax.Array, steps: int) -> jax.Array:
    """Standard normals, [decisions, paths]."""
    decisions = settings.decisions_on(steps)
    if not settings.opposes_noise:
        return jax.random.normal(key, (decisions, settings.paths))
    noise = jax.random.normal(key, (decisions, settings.paths // 2))
    return jnp.concatenate([noise, -noise], axis=1)


def twin_distance(features: Features, drift: jax.Array | float) -> jax.Array:
    """How far apart the twins' inventories are. `drift`, a typical gap, keeps it from zero."""
    return jnp.hypot(twin_difference(features.state[..., 0]), drift)


def critic_losses(
    settings: ModelFreeSettings, errors: jax.Array, level: jax.Array, distance: jax.Array
) -> jax.Array:
    """The loss of each sample, given the critic's error before its `level` is added."""
    if not settings.fits_differences:
        return optax.l2_loss(errors)
    # Per unit of distance this is an error in slope, which is all that the actor learns from.
    slope_errors, delta = twin_difference(errors) / distance, settings.huber_delta
    level_errors = jax.lax.stop_gradient(errors) + level
    return optax.huber_loss(slope_errors, delta=delta) / delta + optax.huber_loss(level_errors)
