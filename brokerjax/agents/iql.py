"""Implicit Q-learning (Kostrikov et al. 2022, arXiv:2110.06169)."""

from typing import Any

import jax
import jax.numpy as jnp

from brokerjax.agents.offline import LogBatch, OfflineQ
from brokerjax.agents.settings.offline import IQLSettings
from brokerjax.networks.modules import StateRate
from brokerjax.networks.policy import NetworkPolicy

_HEAVIEST_WEIGHT = 100


def expectile_loss(excess: jax.Array, expectile: float) -> jax.Array:
    return jnp.where(excess > 0, expectile, 1 - expectile) * excess**2


class IQL(OfflineQ):
    settings: IQLSettings

    def fresh(self, key: jax.Array) -> NetworkPolicy:
        policy, network = super().fresh(key), StateRate(self.settings.network)
        weights = network.init(jax.random.fold_in(key, 1), policy.example_inputs()[1])
        return policy.including(expectile=weights)

    def gain(self, policy: NetworkPolicy, batch: LogBatch) -> jax.Array:
        """The baseline is an upper expectile of A: the actor's A, plus a learnt correction."""
        network = StateRate(self.settings.network)
        correction: Any = network.apply(policy.weights["expectile"], batch.features)
        own = jax.lax.stop_gradient(policy.choose((), batch.features)[1])
        return self.gains_of(policy, batch, own)[0] + correction

    def actor_loss(self, policy: NetworkPolicy, batch: LogBatch) -> jax.Array:
        """The expectile's loss, and that of cloning weighted by advantage."""
        s, (features, actions, *_) = self.settings, batch
        advantages = -self.gain(policy, batch)
        exponents = s.inverse_temperature * jax.lax.stop_gradient(advantages)
        weights = jnp.exp(jnp.minimum(exponents, jnp.log(_HEAVIEST_WEIGHT)))
        cloning = weights * ((policy.choose((), features)[1] - actions) ** 2).sum(-1)
        return expectile_loss(advantages / self.size(features), s.expectile) + cloning
