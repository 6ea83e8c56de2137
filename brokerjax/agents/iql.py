"""Implicit Q-learning (Kostrikov et al. 2022, arXiv:2110.06169).

The critic is only ever asked about logged actions.
"""

from typing import Any

import jax
import jax.numpy as jnp

from brokerjax.agents.offline import Lesson, OfflineQ
from brokerjax.agents.settings.offline import IQLSettings
from brokerjax.networks.critics import ActorWithQ
from brokerjax.networks.features import Features
from brokerjax.networks.modules import StateValue

_HEAVIEST_WEIGHT = 100


def expectile_loss(excess: jax.Array, expectile: float) -> jax.Array:
    return jnp.where(excess > 0, expectile, 1 - expectile) * excess**2


class IQL(OfflineQ):
    settings: IQLSettings

    def fresh(self, key: jax.Array) -> ActorWithQ:
        policy, network = super().fresh(key), StateValue(self.settings.network)
        weights = network.init(jax.random.fold_in(key, 1), policy.blank_inputs()[1])
        return policy.including(expectile=weights)

    def baseline(self, policy: ActorWithQ, features: Features, critic: int = 0) -> Any:
        """An upper expectile of A over the logged actions."""
        return StateValue(self.settings.network).apply(policy.weights["expectile"], features)

    def actor_loss(self, policy: ActorWithQ, lesson: Lesson) -> jax.Array:
        """The expectile's loss, and that of cloning weighted by advantage."""
        s, (features, actions, *_) = self.settings, lesson
        advantages = policy.q_parts(features, actions)[1] - self.baseline(policy, features)
        exponents = s.inverse_temperature * jax.lax.stop_gradient(advantages)
        weights = jnp.exp(jnp.minimum(exponents, jnp.log(_HEAVIEST_WEIGHT)))
        cloning = weights * (policy.choose((), features)[1] - actions) ** 2
        return expectile_loss(advantages, s.expectile) + cloning
