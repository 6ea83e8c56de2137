"""Deep deterministic policy gradient (Lillicrap et al. 2016, arXiv:1509.02971).

Exploration is Gaussian and independent between decisions, not Ornstein-Uhlenbeck.
"""

import jax

from brokerjax.agents.off_policy import OffPolicy
from brokerjax.agents.q_learning import QPolicy
from brokerjax.agents.settings.off_policy import DDPGSettings
from brokerjax.networks.encoder import Features
from brokerjax.networks.weights import Weights


class DDPG(OffPolicy):
    settings: DDPGSettings

    def later_values(
        self, policy: QPolicy, targets: Weights, later: Features, key: jax.Array
    ) -> jax.Array:
        actions = policy.executed(policy.replace(weights=targets).choose(later))
        return policy.critic.outputs(targets, later, actions)[0]
