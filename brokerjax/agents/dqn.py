"""Double deep Q-learning (van Hasselt et al. 2016, arXiv:1509.06461) over a grid of speeds.

The critic is the other Q-learners', read at every speed, so what differs is the grid alone.
"""

import jax

from brokerjax.agents.off_policy import OffPolicy
from brokerjax.agents.settings.off_policy import DQNSettings
from brokerjax.networks.critics import ActorWithQ, GreedyQ
from brokerjax.networks.features import Features


class DQN(OffPolicy):
    settings: DQNSettings
    blank: GreedyQ

    def exploring(self, share_done: jax.Array) -> GreedyQ:
        s = self.settings
        return self.blank.replace(epsilon=s.epsilon * s.final_exploration_share**share_done)

    def later_values(
        self, policy: ActorWithQ, target: ActorWithQ, later: Features, key: jax.Array
    ) -> jax.Array:
        """The learning network picks the speed, and the target network values it."""
        return target.q_outputs(later, policy.choose((), later)[1])[0]
