"""Regression on a teacher's actions: can the network represent the answer at all?"""

from typing import Self

import jax
import jax.numpy as jnp
import optax

from brokerjax.agents.actor_only import ActorOnly
from brokerjax.agents.base import Metrics, Progress, Report, Spec
from brokerjax.agents.minibatches import Mean, descend
from brokerjax.agents.optimiser import Learner, Rates, learning_rate
from brokerjax.agents.settings.common import GradientSettings
from brokerjax.networks.weights import Weights
from brokerjax.pytrees import take
from brokerjax.rollout.policy import Policy, following, refuse_unseen
from brokerjax.rollout.simulator import Simulator
from brokerjax.settings import PyTree


class Supervised(ActorOnly):
    teacher: Policy

    @classmethod
    def build(cls, settings: GradientSettings, spec: Spec) -> Self:
        agent = cls(settings, spec.policy(settings.network), spec.given.rule("reference"))
        refuse_unseen(agent.teacher, agent.untrained, "The supervised agent's teacher")
        return agent

    def update(
        self, state: Learner, simulator: Simulator, key: jax.Array, progress: Progress
    ) -> tuple[Learner, Report]:
        s, (market_key, minibatch_key) = self.settings, jax.random.split(key)
        pupil = self.policy(state)
        no_noise = jnp.zeros((s.decisions_on(simulator.steps), s.paths, 0))
        batch, trades = simulator.explore(
            pupil, no_noise, market_key, decider=following(self.teacher, pupil)
        )
        _, features = pupil.encode(batch.carries.encoder_memory, batch.observations)
        data = (features, batch.carries.actor_memory, batch.actions / pupil.action_unit)
        rates = Rates(learning_rate(s, progress))
        state, metrics = descend(state, self._loss, data, minibatch_key, s, rates)
        return state, Report(metrics, trades)

    def _loss(self, weights: Weights, data: PyTree, mean: Mean) -> tuple[jax.Array, Metrics]:
        features, memory, targets = data
        _, proposal = self.untrained.replace(weights=weights).propose(features, take(memory, 0))
        loss = mean(optax.l2_loss(proposal.centre, targets).sum(-1))
        return loss, {"actor_loss": loss}
