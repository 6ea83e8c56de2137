"""Batch-constrained Q-learning (Fujimoto et al. 2019, arXiv:1812.02900).

An action is one number, so a Gaussian stands in for the paper's autoencoder of logged actions.
"""

import jax

from brokerjax.agents.base import Metrics
from brokerjax.agents.offline import LogBatch
from brokerjax.agents.replay import Transitions
from brokerjax.agents.residual_fit import ResidualFit
from brokerjax.agents.settings.offline import BCQSettings
from brokerjax.agents.target_fit import TargetFit
from brokerjax.networks.choosers import Constrained, normal
from brokerjax.networks.critics import executed
from brokerjax.networks.encoder import Features
from brokerjax.networks.policy import NetworkPolicy

_PESSIMISM = 0.75  # the paper's weight on the lower of the two critics


def _imitation_loss(policy: NetworkPolicy, batch: LogBatch | Transitions) -> jax.Array:
    return -normal(*policy.chooser.imitation(policy, batch.features)).log_prob(batch.actions)


class BCQ(TargetFit):
    settings: BCQSettings

    @classmethod
    def chooser(cls, settings: BCQSettings) -> Constrained:
        return Constrained(settings.candidates, settings.perturbation)

    def later_values(
        self, policy: NetworkPolicy, target: NetworkPolicy, later: Features, key: jax.Array
    ) -> jax.Array:
        """The best of the likely actions, each nudged by the target actor."""
        proposer = policy.including(actor=target.weights["actor"])
        candidates = executed(target, proposer.chooser.candidates(proposer, later))
        values = target.critic.outputs(target, later, candidates)
        return (_PESSIMISM * values.min(0) + (1 - _PESSIMISM) * values.max(0)).max(0)

    def actor_loss(
        self, policy: NetworkPolicy, target: NetworkPolicy, batch: Transitions, key: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        """The imitation's loss, and the perturbation's: it should raise every candidate's Q."""
        candidates = policy.chooser.candidates(policy, batch.features)
        loss = -policy.critic.parts(policy, batch.features, candidates)[1].mean()
        imitation = _imitation_loss(policy, batch).mean()
        return loss + imitation, {"actor_loss": loss, "imitation_loss": imitation}


class ResidualBCQ(ResidualFit):
    settings: BCQSettings

    @classmethod
    def chooser(cls, settings: BCQSettings) -> Constrained:
        return BCQ.chooser(settings)

    def actor_loss(self, policy: NetworkPolicy, batch: LogBatch) -> jax.Array:
        gains = self.gains_of(policy, batch, policy.chooser.candidates(policy, batch.features))
        return _imitation_loss(policy, batch) - gains.min(0).mean(0)
