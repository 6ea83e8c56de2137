"""Analytic policy gradients: the payoff differentiated through the simulator. Not model-free."""

import jax
from flax import struct

from brokerjax.agents.base import Progress, Report
from brokerjax.agents.optimiser import Learner, Weights, annealing, apply_gradients, new_learner
from brokerjax.agents.settings.model_based import APGSettings
from brokerjax.networks.actors import Actor
from brokerjax.rollout.simulator import Simulator


class APG(struct.PyTreeNode):
    settings: APGSettings
    blank: Actor

    def init(self, key: jax.Array) -> Learner:
        return new_learner(self.blank.initialised(key).weights)

    def policy(self, state: Learner) -> Actor:
        return self.blank.replace(weights=state.weights)

    def update(
        self, state: Learner, simulator: Simulator, key: jax.Array, progress: Progress
    ) -> tuple[Learner, Report]:
        s = self.settings

        def loss(weights: Weights) -> tuple[jax.Array, Report]:
            payoffs, trades = simulator.differentiable_payoffs(
                self.blank.replace(weights=weights), key, s.paths, s.decisions_on(simulator.steps)
            )
            value = -payoffs.mean() / self.blank.scales.money
            return value, Report({"actor_loss": value}, trades)

        gradients, report = jax.grad(loss, has_aux=True)(state.weights)
        rates = {"actor": s.learning_rate * annealing(s, progress)}
        return apply_gradients(state, gradients, s, rates), report
