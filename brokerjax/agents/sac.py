"""Soft actor-critic with a tuned temperature (Haarnoja et al. 2018, arXiv:1812.05905).

The entropy aimed at is that of a Gaussian with the scheduled `exploration`. The temperature is
a reward for each unit of entropy and of time, so it means the same on every grid.
"""

import jax
import jax.numpy as jnp

from brokerjax.agents.base import Metrics
from brokerjax.agents.off_policy import OffPolicy
from brokerjax.agents.q_learning import QPolicy
from brokerjax.agents.replay_buffer import Transitions
from brokerjax.agents.settings.off_policy import SACSettings
from brokerjax.networks.distributions import Squashed, normal
from brokerjax.networks.encoder import Features
from brokerjax.networks.weights import Weights


def draw(policy: QPolicy, features: Features, key: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Actions, and by how much their surprise exceeds the entropy aimed at."""
    squashed, (_, proposal) = policy.distribution, policy.propose(features)
    assert isinstance(squashed, Squashed)
    # A row's paths share the noise, so that it cancels between twins.
    noise = jax.random.normal(key, (*features.state.shape[:-2], 1, policy.actor.actions))
    aim = normal(jnp.zeros_like(policy.action_unit), jnp.exp(squashed.log_std)).entropy()
    return squashed.choose(proposal, noise), -squashed.log_prob_drawn(proposal, noise) - aim


def fresh_temperature(std: float) -> Weights:
    """The temperature at which a parabola of unit curvature gives that standard deviation."""
    return Weights(log_temperature=jnp.log(2 * std**2))


def soft_actor_loss(
    policy: QPolicy, features: Features, key: jax.Array
) -> tuple[jax.Array, Metrics]:
    (actions, surprise), critic = draw(policy, features, key), policy.critic
    temperature = jax.lax.stop_gradient(jnp.exp(policy.weights.log_temperature))
    worth = critic.outputs(policy.weights, features, actions).min(0) / critic.interval
    loss, excess = -(worth + temperature * surprise).mean(), jax.lax.stop_gradient(surprise.mean())
    metrics = {"actor_loss": loss, "temperature": temperature, "excess_entropy": excess}
    return loss + policy.weights.log_temperature * excess, metrics


class SAC(OffPolicy):
    settings: SACSettings

    @classmethod
    def chooser(cls, settings: SACSettings) -> Squashed:
        return Squashed()

    def fresh_actor(self, key: jax.Array) -> Weights:
        return super().fresh_actor(key) | fresh_temperature(self.settings.exploration)

    def later_values(
        self, policy: QPolicy, targets: Weights, later: Features, key: jax.Array
    ) -> jax.Array:
        actions, surprise = draw(policy, later, key)
        bonus = policy.critic.interval * jnp.exp(policy.weights.log_temperature) * surprise
        return policy.critic.outputs(targets, later, actions).min(0) + bonus

    def actor_loss(
        self, policy: QPolicy, targets: Weights, batch: Transitions, key: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        return soft_actor_loss(policy, batch.features, key)
