"""Soft actor-critic with a tuned temperature (Haarnoja et al. 2018, arXiv:1812.05905).

The entropy aimed at is that of a Gaussian with the scheduled `exploration`. The temperature is
a reward for each unit of entropy and of time, so it means the same on every grid.
"""

import jax
import jax.numpy as jnp

from brokerjax.agents.base import Metrics
from brokerjax.agents.off_policy import OffPolicy
from brokerjax.agents.optimiser import Weights
from brokerjax.agents.settings.off_policy import SACSettings
from brokerjax.networks.critics import ActorWithQ
from brokerjax.networks.distributions import Gaussian
from brokerjax.networks.features import Features


def _draw(policy: ActorWithQ, features: Features, key: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Actions, and by how much their surprise exceeds the entropy aimed at."""
    _, distribution = policy.distribution((), features)
    # A row's paths share the noise, so that it cancels between twins.
    noise = jax.random.normal(key, (*features.state.shape[:-2], 1))
    aim = Gaussian(jnp.zeros(()), jnp.exp(policy.log_std)).entropy()
    return distribution.draw(noise), -distribution.log_prob_of_draw(noise) - aim


class SAC(OffPolicy):
    settings: SACSettings

    def fresh_actor(self, key: jax.Array) -> Weights:
        # Where a parabola of unit curvature would give the starting exploration.
        log_temperature = jnp.log(2 * self.settings.exploration**2)
        return super().fresh_actor(key) | {"log_temperature": log_temperature}

    def later_values(
        self, policy: ActorWithQ, target: ActorWithQ, later: Features, key: jax.Array
    ) -> jax.Array:
        actions, surprise = _draw(policy, later, key)
        bonus = policy.interval * jnp.exp(policy.weights["log_temperature"]) * surprise
        return target.q_outputs(later, actions).min(0) + bonus

    def actor_loss(
        self, policy: ActorWithQ, features: Features, key: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        actions, surprise = _draw(policy, features, key)
        log_temperature = policy.weights["log_temperature"]
        temperature = jax.lax.stop_gradient(jnp.exp(log_temperature))
        worth = policy.q_outputs(features, actions).min(0) / policy.interval
        actor_loss = -(worth + temperature * surprise).mean()
        temperature_loss = log_temperature * jax.lax.stop_gradient(surprise.mean())
        return actor_loss + temperature_loss, {
            "actor_loss": actor_loss,
            "temperature": temperature,
            "excess_entropy": surprise.mean(),
        }
