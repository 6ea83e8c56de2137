"""Deep deterministic policy gradient (Lillicrap et al. 2016, arXiv:1509.02971).

Exploration is Gaussian and independent between decisions, not Ornstein-Uhlenbeck.
"""

import jax

from brokerjax.agents.off_policy import OffPolicy
from brokerjax.agents.settings.off_policy import DDPGSettings
from brokerjax.networks.critics import ActorWithQ
from brokerjax.networks.features import Features


class DDPG(OffPolicy):
    settings: DDPGSettings

    def later_values(
        self, policy: ActorWithQ, target: ActorWithQ, later: Features, key: jax.Array
    ) -> jax.Array:
        return target.q_outputs(later, target.executed(target.choose((), later)[1]))[0]
