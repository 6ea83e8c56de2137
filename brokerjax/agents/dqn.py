"""Double deep Q-learning (van Hasselt et al. 2016, arXiv:1509.06461) over a grid of speeds.

The critic is the other Q-learners', read at every speed, so what differs is the grid alone.
"""

import jax

from brokerjax.agents.off_policy import OffPolicy
from brokerjax.agents.q_learning import QPolicy
from brokerjax.agents.settings.off_policy import DQNSettings
from brokerjax.networks.distributions import Greedy
from brokerjax.networks.encoder import Features
from brokerjax.networks.weights import Weights


class DQN(OffPolicy):
    settings: DQNSettings

    @classmethod
    def chooser(cls, settings: DQNSettings) -> Greedy:
        return Greedy(settings.speeds)

    def exploring(self, share_done: jax.Array) -> QPolicy:
        epsilon = self.settings.epsilon * self.settings.final_exploration_share**share_done
        return self.untrained.with_distribution(epsilon=epsilon)

    def later_values(
        self, policy: QPolicy, targets: Weights, later: Features, key: jax.Array
    ) -> jax.Array:
        """The learning network picks the speed, and the target network values it."""
        return policy.critic.outputs(targets, later, policy.choose(later))[0]
