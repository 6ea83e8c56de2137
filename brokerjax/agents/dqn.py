"""Double deep Q-learning (van Hasselt et al. 2016, arXiv:1509.06461) over a grid of speeds.

The critic is the other Q-learners', read at every speed, so what differs is the grid alone.
"""

import jax

from brokerjax.agents.off_policy import OffPolicy
from brokerjax.agents.settings.off_policy import DQNSettings
from brokerjax.networks.choosers import Greedy
from brokerjax.networks.encoder import Features
from brokerjax.networks.policy import NetworkPolicy


class DQN(OffPolicy):
    settings: DQNSettings

    @classmethod
    def chooser(cls, settings: DQNSettings) -> Greedy:
        return Greedy(settings.speeds)

    def exploring(self, share_done: jax.Array) -> NetworkPolicy:
        s = self.settings
        return self.untrained.with_chooser(
            epsilon=s.epsilon * s.final_exploration_share**share_done
        )

    def later_values(
        self, policy: NetworkPolicy, target: NetworkPolicy, later: Features, key: jax.Array
    ) -> jax.Array:
        """The learning network picks the speed, and the target network values it."""
        return target.critic.outputs(target, later, policy.choose((), later)[1])[0]
