"""Implicit Q-learning (Kostrikov et al. 2022, arXiv:2110.06169)."""

from typing import Any

import jax
import jax.numpy as jnp

from brokerjax.agents.base import Metrics
from brokerjax.agents.offline import LogBatch
from brokerjax.agents.optimiser import Weights
from brokerjax.agents.replay import Transitions
from brokerjax.agents.residual_fit import ResidualFit
from brokerjax.agents.settings.offline import IQLSettings
from brokerjax.agents.target_fit import TargetFit
from brokerjax.networks.encoder import Features
from brokerjax.networks.modules import Expectile, StateRate
from brokerjax.networks.policy import NetworkPolicy

_HEAVIEST_WEIGHT = 100


def expectile_loss(excess: jax.Array, expectile: float) -> jax.Array:
    return jnp.where(excess > 0, expectile, 1 - expectile) * excess**2


def _weighted_cloning(
    s: IQLSettings, policy: NetworkPolicy, batch: LogBatch | Transitions, advantages: jax.Array
) -> jax.Array:
    exponents = s.inverse_temperature * jax.lax.stop_gradient(advantages)
    weights = jnp.exp(jnp.minimum(exponents, jnp.log(_HEAVIEST_WEIGHT)))
    return weights * ((policy.choose((), batch.features)[1] - batch.actions) ** 2).sum(-1)


class IQL(TargetFit):
    """Q is only ever asked about logged actions, and the actor has no part in learning it.

    V is written as the target critics' own V plus Δt × a network, since two separate networks
    could not resolve a difference as small as one step's advantage.
    """

    settings: IQLSettings

    def fresh_actor(self, key: jax.Array) -> Weights:
        network, features = Expectile(self.settings.network), self.untrained.example_inputs()[1]
        weights = network.init(jax.random.fold_in(key, 1), features)
        return super().fresh_actor(key) | {"expectile": weights}

    def _value(self, policy: NetworkPolicy, target: NetworkPolicy, features: Features) -> jax.Array:
        rate: Any = Expectile(self.settings.network).apply(policy.weights["expectile"], features)
        own = [target.critic.parts(target, features, jnp.zeros(1), which)[0] for which in (0, 1)]
        return jnp.minimum(*own) + target.critic.interval * rate

    def later_values(
        self, policy: NetworkPolicy, target: NetworkPolicy, later: Features, key: jax.Array
    ) -> jax.Array:
        return self._value(policy, target, later)

    def actor_loss(
        self, policy: NetworkPolicy, target: NetworkPolicy, batch: Transitions, key: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        logged = target.critic.outputs(target, batch.features, batch.actions).min(0)
        advantages = (logged - self._value(policy, target, batch.features)) / target.critic.interval
        value_loss = expectile_loss(advantages, self.settings.expectile).mean()
        cloning = _weighted_cloning(self.settings, policy, batch, advantages).mean()
        return value_loss + cloning, {"actor_loss": cloning, "value_loss": value_loss}


class ResidualIQL(ResidualFit):
    """Unlike the paper's, it asks the critic about its own actor's action."""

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
        s, advantages = self.settings, -self.gain(policy, batch)
        cloning = _weighted_cloning(s, policy, batch, advantages)
        return expectile_loss(advantages / self.size(batch.features), s.expectile) + cloning
