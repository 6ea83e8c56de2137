"""Regression on a teacher's actions: can the network represent the answer at all?"""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import struct

from brokerjax.agents.base import Metrics, Progress, Report
from brokerjax.agents.minibatches import Mean, descend
from brokerjax.agents.optimiser import Learner, Weights, annealing, new_learner
from brokerjax.agents.settings.model_based import SupervisedSettings
from brokerjax.networks.actors import Actor
from brokerjax.pytrees import take
from brokerjax.rollout.policy import LinearPolicy, following
from brokerjax.rollout.simulator import Simulator


class Supervised(struct.PyTreeNode):
    settings: SupervisedSettings
    blank: Actor
    teacher: LinearPolicy

    def init(self, key: jax.Array) -> Learner:
        return new_learner(self.blank.initialised(key).weights)

    def policy(self, state: Learner) -> Actor:
        return self.blank.replace(weights=state.weights)

    def update(
        self, state: Learner, simulator: Simulator, key: jax.Array, progress: Progress
    ) -> tuple[Learner, Report]:
        s, (market_key, minibatch_key) = self.settings, jax.random.split(key)
        pupil, no_noise = self.policy(state), jnp.zeros((s.decisions_on(simulator.steps), s.paths))
        lesson, trades = simulator.explore(
            pupil, following(self.teacher, pupil), no_noise, market_key
        )
        _, features = pupil.perceive(lesson.carries.books, lesson.observations)
        data = (features, lesson.carries.actor_memory, lesson.actions / pupil.action_unit)
        rates = {"actor": s.learning_rate * annealing(s, progress)}
        state, metrics = descend(state, self._loss, data, minibatch_key, s, rates)
        return state, Report(metrics, trades)

    def _loss(self, weights: Weights, data: Any, mean: Mean) -> tuple[jax.Array, Metrics]:
        features, memory, targets = data
        _, actions = self.blank.replace(weights=weights).actor_output(take(memory, 0), features)
        loss = mean(optax.l2_loss(actions, targets))
        return loss, {"actor_loss": loss}
