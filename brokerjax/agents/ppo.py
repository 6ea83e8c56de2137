"""Proximal policy optimisation (Schulman et al. 2017, arXiv:1707.06347), plain or paired."""

import jax
import jax.numpy as jnp

from brokerjax.agents.base import Metrics
from brokerjax.agents.minibatches import Mean
from brokerjax.agents.on_policy import Batch, OnPolicy
from brokerjax.agents.settings.on_policy import PPOSettings


def clipped_objective(ratio: jax.Array, advantage: jax.Array, clip_range: float) -> jax.Array:
    clipped = jnp.clip(ratio, 1 - clip_range, 1 + clip_range)
    return jnp.minimum(ratio * advantage, clipped * advantage)


class PPO(OnPolicy):
    """Many steps on each batch, with no gain from moving a probability beyond the clip range."""

    settings: PPOSettings

    def objective(
        self, log_ratio: jax.Array, batch: Batch, mean: Mean
    ) -> tuple[jax.Array, Metrics]:
        clip_range = self.settings.clip_range
        # Far outside the clip range the ratio only threatens to overflow.
        ratio = jnp.exp(jnp.minimum(log_ratio, 20))
        return mean(clipped_objective(ratio, batch.advantages, clip_range)), {
            "kl": mean(ratio - 1 - log_ratio),
            "clip_share": mean(jnp.abs(ratio - 1) > clip_range),
        }
