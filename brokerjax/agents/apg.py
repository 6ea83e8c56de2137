"""Analytic policy gradients: the payoff differentiated through the simulator. Not model-free."""

from typing import Self

import jax
import jax.numpy as jnp

from brokerjax.agents.actor_only import ActorOnly
from brokerjax.agents.base import Progress, Report, Spec
from brokerjax.agents.optimiser import Learner, Rates, apply_gradients, learning_rate
from brokerjax.agents.settings.model_based import APGSettings
from brokerjax.networks.dead_zone import DeadZone
from brokerjax.networks.distributions import Distribution
from brokerjax.networks.weights import Weights
from brokerjax.rollout.simulator import Simulator


class APG(ActorOnly):
    settings: APGSettings

    @classmethod
    def build(cls, s: APGSettings, spec: Spec) -> Self:  # type: ignore[override]
        zone = DeadZone(jnp.log(s.exploration * s.final_exploration_share))
        return cls(
            s, spec.policy(s.network, zone if s.distribution == "dead_zone" else Distribution())
        )

    def update(
        self, state: Learner, simulator: Simulator, key: jax.Array, progress: Progress
    ) -> tuple[Learner, Report]:
        s, decisions = self.settings, self.settings.decisions_on(simulator.steps)
        noise = None
        if s.distribution == "dead_zone":
            key, noise_key = jax.random.split(key)
            noise = jax.random.normal(noise_key, (decisions, s.paths, self.untrained.actor.actions))
            noise *= s.final_exploration_share ** (progress.share - 1)  # the policy's is the last

        def loss(weights: Weights) -> tuple[jax.Array, Report]:
            policy = self.untrained.replace(weights=weights)
            payoffs, trades = simulator.differentiable_payoffs(
                policy, key, s.paths, decisions, noise
            )
            value = -payoffs.mean() / policy.encoder.units.money
            return value, Report({"actor_loss": value}, trades)

        gradients, report = jax.grad(loss, has_aux=True)(state.weights)
        return apply_gradients(state, gradients, s, Rates(learning_rate(s, progress))), report
