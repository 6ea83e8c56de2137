"""Regression on a teacher's actions: can the network represent the answer at all?"""

from typing import Any, Self

import jax
import jax.numpy as jnp
import optax
from flax import struct

from brokerjax.agents.base import Metrics, Progress, Report, Spec
from brokerjax.agents.minibatches import Mean, descend
from brokerjax.agents.optimiser import Learner, Weights, annealing, new_learner
from brokerjax.agents.settings.model_based import SupervisedSettings
from brokerjax.errors import InputError
from brokerjax.networks.policy import NetworkPolicy
from brokerjax.pytrees import take
from brokerjax.rollout.policy import Policy, following
from brokerjax.rollout.simulator import Simulator


class Supervised(struct.PyTreeNode):
    settings: SupervisedSettings
    untrained: NetworkPolicy
    teacher: Policy

    @classmethod
    def build(cls, settings: SupervisedSettings, spec: Spec) -> Self:
        policy, teacher = spec.policy(settings.network), spec.given.rule("reference")
        if unseen := set(teacher.observation_names) - set(policy.observation_names):
            raise InputError(
                f"The supervised agent's teacher needs {unseen.pop()}, which is hidden."
            )
        return cls(settings, policy, teacher)

    def init(self, key: jax.Array) -> Learner:
        return self.holding(self.untrained.initialised(key).weights)

    def holding(self, weights: Weights) -> Learner:
        return new_learner(weights, self.settings)

    def policy(self, state: Learner) -> NetworkPolicy:
        return self.untrained.replace(weights=state.weights)

    def update(
        self, state: Learner, simulator: Simulator, key: jax.Array, progress: Progress
    ) -> tuple[Learner, Report]:
        s, (market_key, minibatch_key) = self.settings, jax.random.split(key)
        pupil = self.policy(state)
        no_noise = jnp.zeros((s.decisions_on(simulator.steps), s.paths, 0))
        batch, trades = simulator.explore(
            pupil, no_noise, market_key, decider=following(self.teacher, pupil)
        )
        _, features = pupil.perceive(batch.carries.books, batch.observations)
        data = (features, batch.carries.actor_memory, batch.actions / pupil.action_unit)
        rates = {"actor": s.learning_rate * annealing(s, progress)}
        state, metrics = descend(state, self._loss, data, minibatch_key, s, rates)
        return state, Report(metrics, trades)

    def _loss(self, weights: Weights, data: Any, mean: Mean) -> tuple[jax.Array, Metrics]:
        features, memory, targets = data
        _, actions = self.untrained.replace(weights=weights).actor_output(take(memory, 0), features)
        loss = mean(optax.l2_loss(actions, targets).sum(-1))
        return loss, {"actor_loss": loss}
