"""Deep deterministic policy gradient (Lillicrap et al. 2016, arXiv:1509.02971).

Exploration is Gaussian and independent between decisions, not Ornstein-Uhlenbeck.
"""

import jax

from brokerjax.agents.off_policy import OffPolicy
from brokerjax.agents.settings.off_policy import DDPGSettings
from brokerjax.networks.critics import executed
from brokerjax.networks.encoder import Features
from brokerjax.networks.policy import NetworkPolicy


class DDPG(OffPolicy):
    settings: DDPGSettings

    def later_values(
        self, policy: NetworkPolicy, target: NetworkPolicy, later: Features, key: jax.Array
    ) -> jax.Array:
        return target.critic.outputs(target, later, executed(target, target.choose((), later)[1]))[
            0
        ]
