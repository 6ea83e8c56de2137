"""Our own critic for offline agents, `agent.critic_fit=residual`. It is none of their papers'.

One step's action moves Q by very little, so the critic is learnt by advantage updating (Baird
1994): Q(x, a) = V(x) + Δt × (A(x, a) − baseline(x)), and the Bellman error for each unit of time
is minimised by its true gradient. That gradient is biased by noise in the next state, so the next
value is averaged over a model of the shocks that is fitted to the log.
"""

from typing import Self

import jax
import jax.numpy as jnp
import optax

from brokerjax.agents.base import Metrics, Progress, Report, Spec
from brokerjax.agents.minibatches import deal_steps
from brokerjax.agents.offline import read_transitions
from brokerjax.agents.optimiser import Learner, Rates, apply_gradients, learning_rate, new_learner
from brokerjax.agents.q_learning import QPolicy
from brokerjax.agents.replay_buffer import Transitions
from brokerjax.agents.settings.offline import OfflineQSettings
from brokerjax.agents.target_fit import TargetFit
from brokerjax.networks.critics import ActionCritic
from brokerjax.networks.encoder import Features
from brokerjax.networks.weights import Weights
from brokerjax.pytrees import take
from brokerjax.rollout.logged import Log
from brokerjax.settings import PyTree


class EitherFit(TargetFit):
    """An offline agent whose critic is fitted as `agent.critic_fit` says."""

    @classmethod
    def build(cls, s: OfflineQSettings, spec: Spec) -> Self:
        if not s.is_residual:
            return super().build(s, spec)
        # Here V is the whole value of a state, so no share of A is added to it.
        critic = ActionCritic(s.network, interval=0.0, count=s.critics)
        return cls(s, spec.policy(s.network, cls.chooser(s), critic))

    def holding(self, weights: Weights) -> PyTree:
        s = self.settings
        return new_learner(weights, s) if s.is_residual else super().holding(weights)

    def gains(self, policy: QPolicy, batch: Transitions, actions: jax.Array) -> jax.Array:
        """What `actions` add to the logged ones, by each critic on a new first axis."""
        both = jnp.stack(jnp.broadcast_arrays(actions, batch.actions))
        _, effects = policy.critic.every_part(policy.weights, batch.features, both)
        return effects[:, 0] - effects[:, 1]

    def effect(self, policy: QPolicy, batch: Transitions, actions: jax.Array) -> jax.Array:
        if self.settings.is_residual:
            return self.gains(policy, batch, actions).min(0)
        return super().effect(policy, batch, actions)

    def baseline_gain(self, policy: QPolicy, batch: Transitions) -> jax.Array:
        """The baseline, less the logged action's A."""
        return self.gains(policy, batch, policy.executed(policy.choose(batch.features)))

    def error_scale(self, features: Features) -> jax.Array:
        """Errors are expected to grow with the action that the inputs call for."""
        return 1 + self.settings.urgency_discount * (features.action_origin**2).sum(-1)

    def _residual_loss(self, policy: QPolicy, batch: Transitions, steps: int) -> jax.Array:
        now, later = (
            policy.critic.every_part(policy.weights, seen, jnp.zeros(1))[0]
            + policy.critic.level(policy.weights, seen)
            for seen in (batch.features, batch.later)
        )
        rates = (batch.rewards + (batch.continues * later.mean(-2) - now)) * steps
        scale, delta = self.error_scale(batch.features), self.settings.huber_delta
        losses = optax.huber_loss((rates + self.baseline_gain(policy, batch)) / scale, delta=delta)
        return (losses + self.critic_penalty(policy, batch) / scale**2).sum(0).mean()

    def update(
        self, state: PyTree, log: Log, key: jax.Array, progress: Progress
    ) -> tuple[PyTree, Report]:
        if not (s := self.settings).is_residual:
            return super().update(state, log, key, progress)
        step_key, episode_key, deal_key = jax.random.split(key, 3)
        rows = read_transitions(log, s, self.untrained, step_key, episode_key, s.average_shocks)
        count, rate = len(rows.rewards), learning_rate(s, progress)

        def loss(weights: Weights, batch: Transitions) -> tuple[jax.Array, Metrics]:
            frozen = jax.lax.stop_gradient(weights)
            critic, actor = (
                self.untrained.replace(weights=frozen | learning)
                for learning in (weights.of_critic, weights.of_actor)
            )
            critic_loss = self._residual_loss(critic, batch, log.shape[1])
            actor_loss, _ = self.actor_loss(actor, frozen, batch, key)
            return critic_loss + actor_loss, {"critic_loss": critic_loss, "actor_loss": actor_loss}

        def step(learner: Learner, numbers: jax.Array) -> tuple[Learner, Metrics]:
            gradients, metrics = jax.grad(loss, has_aux=True)(learner.weights, take(rows, numbers))
            return apply_gradients(learner, gradients, s, Rates(rate, rate, rate)), metrics

        state, metrics = jax.lax.scan(
            step, state, deal_steps(deal_key, s.passes, count)[:, 0] % count
        )
        return state, Report(jax.tree.map(jnp.mean, metrics))
