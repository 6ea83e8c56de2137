"""Analytic policy gradients: the payoff differentiated through the simulator. Not model-free."""

from typing import Self

import jax
from flax import struct

from brokerjax.agents.base import Progress, Report, Spec
from brokerjax.agents.optimiser import Learner, Weights, annealing, apply_gradients, new_learner
from brokerjax.agents.settings.model_based import APGSettings
from brokerjax.networks.policy import NetworkPolicy
from brokerjax.rollout.simulator import Simulator


class APG(struct.PyTreeNode):
    settings: APGSettings
    untrained: NetworkPolicy

    @classmethod
    def build(cls, settings: APGSettings, spec: Spec) -> Self:
        return cls(settings, spec.policy(settings.network))

    def init(self, key: jax.Array) -> Learner:
        return self.holding(self.untrained.initialised(key).weights)

    def holding(self, weights: Weights) -> Learner:
        return new_learner(weights, self.settings)

    def policy(self, state: Learner) -> NetworkPolicy:
        return self.untrained.replace(weights=state.weights)

    def update(
        self, state: Learner, simulator: Simulator, key: jax.Array, progress: Progress
    ) -> tuple[Learner, Report]:
        s = self.settings

        def loss(weights: Weights) -> tuple[jax.Array, Report]:
            payoffs, trades = simulator.differentiable_payoffs(
                self.untrained.replace(weights=weights),
                key,
                s.paths,
                s.decisions_on(simulator.steps),
            )
            value = -payoffs.mean() / self.untrained.encoder.units.money
            return value, Report({"actor_loss": value}, trades)

        gradients, report = jax.grad(loss, has_aux=True)(state.weights)
        rates = {"actor": s.learning_rate * annealing(s, progress)}
        return apply_gradients(state, gradients, s, rates), report
