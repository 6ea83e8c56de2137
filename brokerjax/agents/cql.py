"""Conservative Q-learning (Kumar et al. 2020, arXiv:2006.04779), with a deterministic actor."""

import jax

from brokerjax.agents.offline import LogBatch, OfflineQ
from brokerjax.agents.settings.offline import CQLSettings
from brokerjax.networks.policy import NetworkPolicy


class CQL(OfflineQ):
    settings: CQLSettings

    def critic_penalty(self, policy: NetworkPolicy, batch: LogBatch) -> jax.Array:
        """CQL(H) for each unit of time: lower the soft maximum of A, and raise it on the data."""
        logged = policy.critic.parts(policy, batch.features, batch.actions)[1]
        effects = policy.critic.effects_on_grid(policy, batch.features, self.settings.speeds)
        soft_maximum = jax.nn.logsumexp(effects, axis=0)
        return self.settings.conservatism * (soft_maximum - logged)
