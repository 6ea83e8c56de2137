"""Behaviour cloning: regression on the logged actions."""

import jax
import optax

from brokerjax.agents.actor_only import ActorOnly
from brokerjax.agents.base import Metrics, Progress, Report
from brokerjax.agents.minibatches import Mean, descend
from brokerjax.agents.offline import read_transitions
from brokerjax.agents.optimiser import Learner, Rates, learning_rate
from brokerjax.agents.replay_buffer import Transitions
from brokerjax.networks.weights import Weights
from brokerjax.rollout.logged import Log


class BC(ActorOnly):
    def update(
        self, state: Learner, log: Log, key: jax.Array, progress: Progress
    ) -> tuple[Learner, Report]:
        s, (step_key, episode_key, minibatch_key) = self.settings, jax.random.split(key, 3)
        rows = read_transitions(log, s, self.untrained, step_key, episode_key)
        rates = Rates(learning_rate(s, progress))
        state, metrics = descend(state, self.loss, rows, minibatch_key, s, rates)
        return state, Report(metrics)

    def loss(self, weights: Weights, batch: Transitions, mean: Mean) -> tuple[jax.Array, Metrics]:
        actions = self.untrained.replace(weights=weights).choose(batch.features)
        loss = mean(optax.l2_loss(actions, batch.actions).sum(-1))
        return loss, {"actor_loss": loss}
