"""Implicit Q-learning (Kostrikov et al. 2022, arXiv:2110.06169)."""

import jax
import jax.numpy as jnp

from brokerjax.agents.base import Metrics
from brokerjax.agents.q_learning import QPolicy
from brokerjax.agents.replay_buffer import Transitions
from brokerjax.agents.residual_fit import EitherFit
from brokerjax.agents.settings.offline import IQLSettings
from brokerjax.networks.encoder import Features
from brokerjax.networks.modules import Expectile, StateRate, apply
from brokerjax.networks.weights import Weights

_HEAVIEST_WEIGHT = 100


def expectile_loss(excess: jax.Array, expectile: float) -> jax.Array:
    return jnp.where(excess > 0, expectile, 1 - expectile) * excess**2


class IQL(EitherFit):
    """Q is only ever asked about logged actions, and the actor has no part in learning it.

    V is written as the target critics' own V plus Δt × a network, since two separate networks
    could not resolve a difference as small as one step's advantage. With our own critic, unlike
    the paper's, that network is a correction to the A of the actor's action.
    """

    settings: IQLSettings

    @property
    def _network(self) -> Expectile | StateRate:
        return (StateRate if self.settings.is_residual else Expectile)(self.settings.network)

    def fresh(self, key: jax.Array, with_level: bool = True) -> Weights:
        # A stored run's further seeds depend on these keys.
        own = jax.random.fold_in(
            key if self.settings.is_residual else jax.random.split(key, 3)[0], 1
        )
        weights = self._network.init(own, self.untrained.example_inputs()[1])
        return super().fresh(key, with_level) | Weights(expectile=weights)

    def later_values(
        self, policy: QPolicy, targets: Weights, later: Features, key: jax.Array
    ) -> jax.Array:
        values, _ = policy.critic.every_part(targets, later, jnp.zeros(1))
        rate = apply(self._network, policy.weights.expectile, later)
        return values.min(0) + policy.critic.interval * rate

    def baseline_gain(self, policy: QPolicy, batch: Transitions) -> jax.Array:
        own = jax.lax.stop_gradient(policy.choose(batch.features))
        correction = apply(self._network, policy.weights.expectile, batch.features)
        return self.gains(policy, batch, own) + correction

    def actor_loss(
        self, policy: QPolicy, targets: Weights, batch: Transitions, key: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        """The expectile's loss, and that of cloning weighted by advantage."""
        s, features = self.settings, batch.features
        if s.is_residual:
            advantages = -self.baseline_gain(policy, batch)[0]
            errors = advantages / self.error_scale(features)
        else:
            logged = policy.critic.outputs(targets, features, batch.actions).min(0)
            value = self.later_values(policy, targets, features, key)
            advantages = errors = (logged - value) / policy.critic.interval
        exponents = s.inverse_temperature * jax.lax.stop_gradient(advantages)
        weights = jnp.exp(jnp.minimum(exponents, jnp.log(_HEAVIEST_WEIGHT)))
        cloning = (weights * ((policy.choose(features) - batch.actions) ** 2).sum(-1)).mean()
        value_loss = expectile_loss(errors, s.expectile).mean()
        return value_loss + cloning, {"actor_loss": cloning, "value_loss": value_loss}
