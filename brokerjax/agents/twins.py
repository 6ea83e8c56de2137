"""What pairing means for a model-free agent: the noise it explores with, and its critic's loss."""

import jax
import jax.numpy as jnp
import optax

from brokerjax.agents.settings.common import ModelFreeSettings
from brokerjax.game.base import Number
from brokerjax.networks.encoder import Encoder, Features
from brokerjax.rollout.simulator import twin_difference


def exploration_noise(
    settings: ModelFreeSettings, key: jax.Array, steps: int, actions: int
) -> jax.Array:
    """Standard normals, [decisions, paths, actions]."""
    decisions, is_opposed = settings.decisions_on(steps), settings.opposes_noise
    noise = jax.random.normal(key, (decisions, settings.paths // (1 + is_opposed), actions))
    return jnp.concatenate([noise, -noise], axis=1) if is_opposed else noise


def lasting(noise: jax.Array, strength: Number) -> jax.Array:
    """Standard normals still, but with power that falls as frequency to the `strength`.

    White noise averages out within a few steps, so it never finds what takes a long push. Pink
    noise, of strength 1, explores on every time scale (Eberhard et al. 2023, "Pink Noise Is All
    You Need").
    """
    decisions = len(noise)
    gains = jnp.maximum(jnp.abs(jnp.fft.fftfreq(decisions)) * decisions, 1) ** (-strength / 2)
    gains = gains[: decisions // 2 + 1, None, None] / jnp.sqrt((gains**2).mean())
    return jnp.fft.irfft(gains * jnp.fft.rfft(noise, axis=0), decisions, axis=0)


def twin_distance(
    encoder: Encoder, features: Features, noise: Number, interval: Number
) -> jax.Array:
    """How far apart the twins are, but never much less than exploring usually drives them.

    They explore by `noise` typical actions, at every `interval` of the horizon.
    """
    return jnp.hypot(encoder.twin_gap(features), encoder.units.reach * noise * interval**0.5)


def critic_losses(
    settings: ModelFreeSettings, errors: jax.Array, level: Number, distance: jax.Array
) -> jax.Array:
    """The loss of each sample, given the critic's error before its `level` is added."""
    if not settings.fits_differences:
        return optax.l2_loss(errors)
    # Per unit of distance this is an error in slope, which is all that the actor learns from.
    slope_errors, delta = twin_difference(errors) / distance, settings.huber_delta
    level_errors = jax.lax.stop_gradient(errors) + level
    return optax.huber_loss(slope_errors, delta=delta) / delta + optax.huber_loss(level_errors)
