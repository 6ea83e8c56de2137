"""Batch-constrained Q-learning (Fujimoto et al. 2019, arXiv:1812.02900).

An action is one number, so a Gaussian stands in for the paper's autoencoder of logged actions.
"""

import jax

from brokerjax.agents.offline import LogBatch, OfflineQ
from brokerjax.agents.settings.offline import BCQSettings
from brokerjax.networks.choosers import Constrained, normal
from brokerjax.networks.policy import NetworkPolicy


class BCQ(OfflineQ):
    settings: BCQSettings

    @classmethod
    def chooser(cls, settings: BCQSettings) -> Constrained:
        return Constrained(settings.candidates, settings.perturbation)

    def actor_loss(self, policy: NetworkPolicy, batch: LogBatch) -> jax.Array:
        """The imitation's loss, and the perturbation's: it should raise every candidate's Q."""
        candidates = policy.chooser.candidates(policy, batch.features)
        imitation = -normal(*policy.chooser.imitation(policy, batch.features)).log_prob(
            batch.actions
        )
        return imitation - self.gains_of(policy, batch, candidates).min(0).mean(0)
