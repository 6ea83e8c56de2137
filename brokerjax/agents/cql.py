"""Conservative Q-learning (Kumar et al. 2020, arXiv:2006.04779), with a deterministic actor."""

import jax

from brokerjax.agents.offline import Lesson, OfflineQ
from brokerjax.agents.settings.offline import CQLSettings
from brokerjax.networks.critics import ActorWithQ


class CQL(OfflineQ):
    settings: CQLSettings

    def critic_penalty(self, policy: ActorWithQ, lesson: Lesson) -> jax.Array:
        """CQL(H) for each unit of time: lower the soft maximum of A, and raise it on the data."""
        logged = policy.q_parts(lesson.features, lesson.actions)[1]
        soft_maximum = jax.nn.logsumexp(policy.effects_of_speeds(lesson.features), axis=0)
        return self.settings.conservatism * (soft_maximum - logged)
