"""Batch-constrained Q-learning (Fujimoto et al. 2019, arXiv:1812.02900).

An action is one number, so a Gaussian stands in for the paper's autoencoder of logged actions.
"""

import jax

from brokerjax.agents.offline import Lesson, OfflineQ
from brokerjax.agents.settings.offline import BCQSettings
from brokerjax.networks.critics import ConstrainedQ


class BCQ(OfflineQ):
    settings: BCQSettings
    blank: ConstrainedQ

    def actor_loss(self, policy: ConstrainedQ, lesson: Lesson) -> jax.Array:  # type: ignore[override]
        """The imitation's loss, and the perturbation's: it should raise every candidate's Q."""
        candidates = policy.candidates(lesson.features)
        imitation = -policy.imitation(lesson.features).log_prob(lesson.actions)
        return imitation - self.gains_of(policy, lesson, candidates).min(0).mean(0)
