"""Our own critic for offline agents, `agent.critic_fit=residual`. It is none of their papers'.

One step's action moves Q by very little, so the critic is learnt by advantage updating (Baird
1994): Q(x, a) = V(x) + Δt × (A(x, a) − baseline(x)), and the Bellman error for each unit of time
is minimised by its true gradient. That gradient is biased by noise in the next state, so the next
value is averaged over a model of the shocks that is fitted to the log.
"""

from typing import Any, Self

import jax
import jax.numpy as jnp
import optax

from brokerjax.agents.base import Metrics, Spec
from brokerjax.agents.minibatches import Mean
from brokerjax.agents.offline import LogBatch, Offline
from brokerjax.agents.optimiser import Weights
from brokerjax.agents.settings.offline import OfflineQSettings
from brokerjax.networks.critics import ActionCritic, executed, fresh_level, level_output, value_unit
from brokerjax.networks.encoder import Features
from brokerjax.networks.policy import Chooser, NetworkPolicy


class ResidualFit(Offline):
    """As it stands, TD3's twin critics and actor on a log: nothing keeps them near the data."""

    settings: OfflineQSettings

    @classmethod
    def chooser(cls, settings: Any) -> Chooser:
        return Chooser()

    @classmethod
    def build(cls, s: OfflineQSettings, spec: Spec) -> Self:
        # Here V is the whole value of a state, so no share of A is added to it.
        critic = ActionCritic(interval=0.0, count=s.critics)
        return cls(s, spec.policy(s.network, chooser=cls.chooser(s), critic=critic))

    @property
    def averages_shocks(self) -> bool:
        return self.settings.average_shocks

    def fresh(self, key: jax.Array) -> NetworkPolicy:
        actor_key, critic_key, level_key = jax.random.split(key, 3)
        policy = self.untrained.initialised(actor_key)
        return policy.including(
            **fresh_level(policy, level_key), **policy.critic.fresh(policy, critic_key)
        )

    def gains_of(self, policy: NetworkPolicy, batch: LogBatch, actions: jax.Array) -> jax.Array:
        """What `actions` add to the logged ones, by each critic on a new first axis."""
        both, critics = (
            jnp.stack(jnp.broadcast_arrays(actions, batch.actions)),
            self.settings.critics,
        )
        effects = jnp.stack(
            [policy.critic.parts(policy, batch.features, both, c)[1] for c in range(critics)]
        )
        return effects[:, 0] - effects[:, 1]

    def gain(self, policy: NetworkPolicy, batch: LogBatch) -> jax.Array:
        """The baseline less the logged action's A."""
        return self.gains_of(policy, batch, executed(policy, policy.choose((), batch.features)[1]))

    def actor_loss(self, policy: NetworkPolicy, batch: LogBatch) -> jax.Array:
        """For each sample. Only the networks that are not the critic's learn from it."""
        return -self.gains_of(policy, batch, policy.choose((), batch.features)[1]).min(0)

    def critic_penalty(self, policy: NetworkPolicy, batch: LogBatch) -> Any:
        return 0.0

    def size(self, features: Features) -> jax.Array:
        """How large errors are expected to be. They grow with the need to flatten."""
        return 1 + self.settings.urgency_discount * (features.hints[..., :1] ** 2).sum(-1)

    def _values(self, policy: NetworkPolicy, features: Features) -> jax.Array:
        critics = range(self.settings.critics)
        values = jnp.stack(
            [policy.critic.parts(policy, features, jnp.zeros(1), c)[0] for c in critics]
        )
        return values + level_output(policy, features)

    def critic_loss(self, policy: NetworkPolicy, batch: LogBatch) -> jax.Array:
        now, later = (self._values(policy, seen) for seen in (batch.features, batch.later))
        later = batch.continues * later.reshape(*now.shape[:-1], -1, now.shape[-1]).mean(-2)
        rates = (batch.rewards / value_unit(policy) + (later - now)) / batch.step_share
        size, delta = self.size(batch.features), self.settings.huber_delta
        losses = optax.huber_loss((rates + self.gain(policy, batch)) / size, delta=delta)
        return losses.sum(0) + self.critic_penalty(policy, batch) / size**2

    def loss(self, weights: Weights, batch: LogBatch, mean: Mean) -> tuple[jax.Array, Metrics]:
        frozen = jax.lax.stop_gradient(weights)
        judging = {name: weights[name] for name in ("critic", "level")}
        critic = self.untrained.replace(weights=frozen | judging)
        actor = self.untrained.replace(weights=weights | {name: frozen[name] for name in judging})
        critic_loss = mean(self.critic_loss(critic, batch))
        actor_loss = mean(self.actor_loss(actor, batch))
        return critic_loss + actor_loss, {"critic_loss": critic_loss, "actor_loss": actor_loss}
