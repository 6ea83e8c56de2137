"""Behaviour cloning: regression on the logged actions."""

import jax
import optax

from brokerjax.agents.base import Metrics
from brokerjax.agents.minibatches import Mean
from brokerjax.agents.offline import LogBatch, Offline
from brokerjax.agents.optimiser import Weights


class BC(Offline):
    def loss(self, weights: Weights, batch: LogBatch, mean: Mean) -> tuple[jax.Array, Metrics]:
        _, actions = self.untrained.replace(weights=weights).actor_output((), batch.features)
        loss = mean(optax.l2_loss(actions, batch.actions).sum(-1))
        return loss, {"actor_loss": loss}
