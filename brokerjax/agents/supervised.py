"""Regression on a teacher's actions: can the network represent the answer at all?"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import struct

from brokerjax.agents.base import Progress, Report
from brokerjax.agents.minibatches import (
    Learner,
    Metrics,
    Weights,
    annealed_learning_rate,
    descend,
    new_learner,
)
from brokerjax.agents.settings import SupervisedSettings
from brokerjax.networks.actor_critic import Actor
from brokerjax.pytrees import register_settings, take
from brokerjax.rollout.policy import LinearPolicy, following
from brokerjax.rollout.simulator import Simulator

register_settings(SupervisedSettings)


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
        market_key, minibatch_key = jax.random.split(key)
        pupil, no_noise = self.policy(state), jnp.zeros((simulator.steps, self.settings.paths))
        lesson, trades = simulator.explore(
            pupil, following(self.teacher, pupil), no_noise, market_key
        )
        _, features = pupil.perceive(lesson.carries.books, lesson.observations)
        data = (features, lesson.carries.actor_memory, lesson.actions / pupil.action_unit)
        rates = {"actor": annealed_learning_rate(self.settings, progress)}
        state, metrics = descend(state, self._loss, data, minibatch_key, self.settings, rates)
        return state, Report(metrics, trades)

    def _loss(
        self, weights: Weights, data: Any, mean: Callable[[jax.Array], jax.Array]
    ) -> tuple[jax.Array, Metrics]:
        features, memory, targets = data
        _, actions = self.blank.replace(weights=weights).actor_output(take(memory, 0), features)
        loss = mean(optax.l2_loss(actions, targets))
        return loss, {"actor_loss": loss}
