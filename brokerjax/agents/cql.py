"""Conservative Q-learning (Kumar et al. 2020, arXiv:2006.04779): CQL(H) on a soft actor-critic.

An action is one number, so the soft maximum is taken over a grid rather than sampled.
"""

import jax
import jax.numpy as jnp

from brokerjax.agents.base import Metrics
from brokerjax.agents.offline import LogBatch
from brokerjax.agents.optimiser import Weights
from brokerjax.agents.replay import Transitions
from brokerjax.agents.residual_fit import ResidualFit
from brokerjax.agents.sac import draw, fresh_temperature, soft_actor_loss
from brokerjax.agents.settings.offline import CQLSettings
from brokerjax.agents.target_fit import TargetFit
from brokerjax.networks.choosers import Squashed
from brokerjax.networks.encoder import Features
from brokerjax.networks.policy import NetworkPolicy


def _penalty(s: CQLSettings, policy: NetworkPolicy, batch: LogBatch | Transitions) -> jax.Array:
    """Lower each critic's soft maximum of A, and raise it on the data. V would cancel."""
    critic, gaps = policy.critic, []
    for which in range(critic.count):
        effects = critic.effects_on_grid(policy, batch.features, s.speeds, which)
        logged = critic.parts(policy, batch.features, batch.actions, which)[1]
        gaps.append(jax.nn.logsumexp(effects, axis=0) - logged)
    return s.conservatism * jnp.stack(gaps)


class CQL(TargetFit):
    settings: CQLSettings

    @classmethod
    def chooser(cls, settings: CQLSettings) -> Squashed:
        return Squashed(jnp.log(settings.spread))

    def fresh_actor(self, key: jax.Array) -> Weights:
        return super().fresh_actor(key) | fresh_temperature(self.settings.spread)

    def later_values(
        self, policy: NetworkPolicy, target: NetworkPolicy, later: Features, key: jax.Array
    ) -> jax.Array:
        return target.critic.outputs(target, later, draw(policy, later, key)[0]).min(0)

    def critic_loss(self, judge: NetworkPolicy, batch: Transitions, errors: jax.Array) -> jax.Array:
        return super().critic_loss(judge, batch, errors) + _penalty(self.settings, judge, batch)

    def actor_loss(
        self, policy: NetworkPolicy, target: NetworkPolicy, batch: Transitions, key: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        return soft_actor_loss(policy, batch.features, key)


class ResidualCQL(ResidualFit):
    """The penalty on our own critic, with a deterministic actor."""

    settings: CQLSettings

    def critic_penalty(self, policy: NetworkPolicy, batch: LogBatch) -> jax.Array:
        return _penalty(self.settings, policy, batch)[0]
