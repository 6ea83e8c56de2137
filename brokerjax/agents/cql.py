"""Conservative Q-learning (Kumar et al. 2020, arXiv:2006.04779): CQL(H) on a soft actor-critic.

An action is one number, so the soft maximum is taken over a grid rather than sampled.
"""

import jax
import jax.numpy as jnp

from brokerjax.agents.base import Metrics
from brokerjax.agents.q_learning import QPolicy
from brokerjax.agents.replay_buffer import Transitions
from brokerjax.agents.residual_fit import EitherFit
from brokerjax.agents.sac import draw, fresh_temperature, soft_actor_loss
from brokerjax.agents.settings.offline import CQLSettings
from brokerjax.networks.distributions import Distribution, Jittered, Squashed, on_first_axis
from brokerjax.networks.encoder import Features
from brokerjax.networks.weights import Weights


class CQL(EitherFit):
    """With our own critic its actor is deterministic."""

    settings: CQLSettings

    @classmethod
    def chooser(cls, settings: CQLSettings) -> Distribution:
        return Jittered() if settings.is_residual else Squashed(jnp.log(settings.spread))

    def fresh_actor(self, key: jax.Array) -> Weights:
        s, weights = self.settings, super().fresh_actor(key)
        return weights if s.is_residual else weights | fresh_temperature(s.spread)

    def later_values(
        self, policy: QPolicy, targets: Weights, later: Features, key: jax.Array
    ) -> jax.Array:
        return policy.critic.outputs(targets, later, draw(policy, later, key)[0]).min(0)

    def critic_penalty(self, policy: QPolicy, batch: Transitions) -> jax.Array:
        """Lower each critic's soft maximum of A, and raise it on the data. V would cancel."""
        grid = on_first_axis(policy.space.grid(self.settings.speeds), batch.actions)
        everywhere, logged = (
            policy.critic.every_part(policy.weights, batch.features, actions)[1]
            for actions in (grid, batch.actions)
        )
        return self.settings.conservatism * (jax.nn.logsumexp(everywhere, axis=1) - logged)

    def actor_loss(
        self, policy: QPolicy, targets: Weights, batch: Transitions, key: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        if self.settings.is_residual:
            return super().actor_loss(policy, targets, batch, key)
        return soft_actor_loss(policy, batch.features, key)
