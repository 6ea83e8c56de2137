"""Soft actor-critic with a tuned temperature (Haarnoja et al. 2018, arXiv:1812.05905).

The entropy aimed at is that of a Gaussian with the scheduled `exploration`. The temperature is
a reward for each unit of entropy and of time, so it means the same on every grid.
"""

import jax
import jax.numpy as jnp

from brokerjax.agents.base import Metrics
from brokerjax.agents.off_policy import OffPolicy
from brokerjax.agents.optimiser import Weights
from brokerjax.agents.replay import Transitions
from brokerjax.agents.settings.off_policy import SACSettings
from brokerjax.networks.choosers import Squashed, normal
from brokerjax.networks.encoder import Features
from brokerjax.networks.policy import NetworkPolicy


def draw(policy: NetworkPolicy, features: Features, key: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Actions, and by how much their surprise exceeds the entropy aimed at."""
    # A row's paths share the noise, so that it cancels between twins.
    noise = jax.random.normal(key, (*features.state.shape[:-2], 1, len(policy.action_unit)))
    actions, log_prob = policy.chooser.draw_with_log_prob(policy, features, noise)
    aim = normal(jnp.zeros_like(policy.action_unit), jnp.exp(policy.chooser.log_std)).entropy()
    return actions, -log_prob - aim


def fresh_temperature(std: float) -> Weights:
    """At which a parabola of unit curvature would give that standard deviation."""
    return {"log_temperature": jnp.log(2 * std**2)}


def soft_actor_loss(
    policy: NetworkPolicy, features: Features, key: jax.Array
) -> tuple[jax.Array, Metrics]:
    actions, surprise = draw(policy, features, key)
    log_temperature = policy.weights["log_temperature"]
    temperature = jax.lax.stop_gradient(jnp.exp(log_temperature))
    worth = policy.critic.outputs(policy, features, actions).min(0) / policy.critic.interval
    actor_loss = -(worth + temperature * surprise).mean()
    temperature_loss = log_temperature * jax.lax.stop_gradient(surprise.mean())
    return actor_loss + temperature_loss, {
        "actor_loss": actor_loss,
        "temperature": temperature,
        "excess_entropy": surprise.mean(),
    }


class SAC(OffPolicy):
    settings: SACSettings

    @classmethod
    def chooser(cls, settings: SACSettings) -> Squashed:
        return Squashed()

    def fresh_actor(self, key: jax.Array) -> Weights:
        return super().fresh_actor(key) | fresh_temperature(self.settings.exploration)

    def later_values(
        self, policy: NetworkPolicy, target: NetworkPolicy, later: Features, key: jax.Array
    ) -> jax.Array:
        actions, surprise = draw(policy, later, key)
        bonus = policy.critic.interval * jnp.exp(policy.weights["log_temperature"]) * surprise
        return target.critic.outputs(target, later, actions).min(0) + bonus

    def actor_loss(
        self, policy: NetworkPolicy, target: NetworkPolicy, batch: Transitions, key: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        return soft_actor_loss(policy, batch.features, key)
