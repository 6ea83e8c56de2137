"""Batch-constrained Q-learning (Fujimoto et al. 2019, arXiv:1812.02900).

An action is one number, so a Gaussian stands in for the paper's autoencoder of logged actions.
"""

import jax

from brokerjax.agents.base import Metrics
from brokerjax.agents.q_learning import QPolicy
from brokerjax.agents.replay_buffer import Transitions
from brokerjax.agents.residual_fit import EitherFit
from brokerjax.agents.settings.offline import BCQSettings
from brokerjax.networks.distributions import Constrained, normal
from brokerjax.networks.encoder import Features
from brokerjax.networks.weights import Weights

_PESSIMISM = 0.75  # the paper's weight on the lower of the two critics


class BCQ(EitherFit):
    settings: BCQSettings

    @classmethod
    def chooser(cls, settings: BCQSettings) -> Constrained:
        return Constrained(settings.candidates, settings.perturbation)

    def later_values(
        self, policy: QPolicy, targets: Weights, later: Features, key: jax.Array
    ) -> jax.Array:
        """The best of the likely actions, each nudged by the target actor."""
        _, proposal = policy.replace(weights=policy.weights | Weights(targets.actor)).propose(later)
        candidates = policy.executed(self.chooser(self.settings).candidates(proposal))
        values = policy.critic.outputs(targets, later, candidates)
        return (_PESSIMISM * values.min(0) + (1 - _PESSIMISM) * values.max(0)).max(0)

    def actor_loss(
        self, policy: QPolicy, targets: Weights, batch: Transitions, key: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        """The imitation's loss, and the perturbation's: it should raise every candidate's Q."""
        _, proposal = policy.propose(batch.features)
        loss = -self.effect(policy, batch, self.chooser(self.settings).candidates(proposal)).mean()
        imitation = -normal(proposal.imitated, proposal.imitated_std).log_prob(batch.actions).mean()
        return loss + imitation, {"actor_loss": loss, "imitation_loss": imitation}
