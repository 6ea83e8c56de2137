"""Twin delayed DDPG (Fujimoto et al. 2018, arXiv:1802.09477).

The lower of two critics values a blurred target action, and the actor waits `critic_steps`.
"""

import jax
import jax.numpy as jnp

from brokerjax.agents.off_policy import OffPolicy
from brokerjax.agents.q_learning import QLearning, QPolicy
from brokerjax.agents.residual_fit import EitherFit
from brokerjax.agents.settings.off_policy import TD3Settings
from brokerjax.agents.settings.offline import OfflineTD3Settings
from brokerjax.networks.encoder import Features
from brokerjax.networks.weights import Weights

_NOISE_CLIP = 2.5  # standard deviations, as in the paper


class _SmoothedTargets(QLearning):
    settings: TD3Settings | OfflineTD3Settings

    def later_values(
        self, policy: QPolicy, targets: Weights, later: Features, key: jax.Array
    ) -> jax.Array:
        actions = policy.replace(weights=targets).choose(later)
        # A row's paths share the blur, so that it cancels between twins.
        noise = jax.random.normal(key, (*actions.shape[:-2], 1, actions.shape[-1]))
        actions += self.settings.target_noise * jnp.clip(noise, -_NOISE_CLIP, _NOISE_CLIP)
        return policy.critic.outputs(targets, later, policy.executed(actions)).min(0)


class TD3(_SmoothedTargets, OffPolicy):
    settings: TD3Settings


class OfflineTD3(_SmoothedTargets, EitherFit):
    """Nothing keeps it near the log."""

    settings: OfflineTD3Settings
