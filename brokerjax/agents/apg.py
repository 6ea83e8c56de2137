"""Analytic policy gradients: the payoff differentiated through the simulator. Not model-free."""

import jax

from brokerjax.agents.actor_only import ActorOnly
from brokerjax.agents.base import Progress, Report
from brokerjax.agents.optimiser import Learner, Rates, apply_gradients, learning_rate
from brokerjax.networks.weights import Weights
from brokerjax.rollout.simulator import Simulator


class APG(ActorOnly):
    def update(
        self, state: Learner, simulator: Simulator, key: jax.Array, progress: Progress
    ) -> tuple[Learner, Report]:
        s, decisions = self.settings, self.settings.decisions_on(simulator.steps)

        def loss(weights: Weights) -> tuple[jax.Array, Report]:
            policy = self.untrained.replace(weights=weights)
            payoffs, trades = simulator.differentiable_payoffs(policy, key, s.paths, decisions)
            value = -payoffs.mean() / policy.encoder.units.money
            return value, Report({"actor_loss": value}, trades)

        gradients, report = jax.grad(loss, has_aux=True)(state.weights)
        return apply_gradients(state, gradients, s, Rates(learning_rate(s, progress))), report
