"""Behaviour cloning: regression on the logged actions."""

import jax
import optax

from brokerjax.agents.base import Metrics
from brokerjax.agents.minibatches import Mean
from brokerjax.agents.offline import Lesson, Offline
from brokerjax.agents.optimiser import Weights


class BC(Offline):
    def loss(self, weights: Weights, lesson: Lesson, mean: Mean) -> tuple[jax.Array, Metrics]:
        _, actions = self.blank.replace(weights=weights).actor_output((), lesson.features)
        loss = mean(optax.l2_loss(actions, lesson.actions))
        return loss, {"actor_loss": loss}
