"""Twin delayed DDPG (Fujimoto et al. 2018, arXiv:1802.09477).

The lower of two critics values a blurred target action, and the actor waits `critic_steps`.
"""

import jax
import jax.numpy as jnp

from brokerjax.agents.off_policy import OffPolicy
from brokerjax.agents.settings.off_policy import TD3Settings
from brokerjax.agents.settings.offline import OfflineTD3Settings
from brokerjax.agents.target_fit import TargetFit
from brokerjax.networks.critics import executed
from brokerjax.networks.encoder import Features
from brokerjax.networks.policy import NetworkPolicy

_NOISE_CLIP = 2.5  # standard deviations, as in the paper


def smoothed_values(
    target: NetworkPolicy, later: Features, key: jax.Array, blur: float
) -> jax.Array:
    _, actions = target.choose((), later)
    # A row's paths share the blur, so that it cancels between twins.
    noise = jax.random.normal(key, (*actions.shape[:-2], 1, actions.shape[-1]))
    actions += blur * jnp.clip(noise, -_NOISE_CLIP, _NOISE_CLIP)
    return target.critic.outputs(target, later, executed(target, actions)).min(0)


class TD3(OffPolicy):
    settings: TD3Settings

    def later_values(
        self, policy: NetworkPolicy, target: NetworkPolicy, later: Features, key: jax.Array
    ) -> jax.Array:
        return smoothed_values(target, later, key, self.settings.target_noise)


class OfflineTD3(TargetFit):
    """Nothing keeps it near the log."""

    settings: OfflineTD3Settings

    def later_values(
        self, policy: NetworkPolicy, target: NetworkPolicy, later: Features, key: jax.Array
    ) -> jax.Array:
        return smoothed_values(target, later, key, self.settings.target_noise)
