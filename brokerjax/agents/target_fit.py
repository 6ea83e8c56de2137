"""The offline agents' update as their papers give it: logged transitions and target networks.

Rewards are counted for each unit of time, so that a penalty or a temperature means the same on
every grid.
"""

from typing import Self

import jax
import jax.numpy as jnp
import optax

from brokerjax.agents.base import Metrics, Progress, Report, Spec
from brokerjax.agents.minibatches import deal_steps
from brokerjax.agents.offline import read_transitions
from brokerjax.agents.optimiser import Rates, learning_rate
from brokerjax.agents.q_learning import Networks, QLearning, QPolicy
from brokerjax.agents.replay_buffer import Transitions
from brokerjax.agents.settings.common import Passes
from brokerjax.agents.settings.offline import OfflineQSettings
from brokerjax.networks.critics import ActionCritic
from brokerjax.networks.weights import Weights
from brokerjax.pytrees import take
from brokerjax.rollout.logged import Log
from brokerjax.settings import PyTree

# A target network follows the optimiser's jitter, and only one step's reward pulls it back. So on
# a grid finer than this, the critic's step size shrinks with Δt.
_USUAL_STEPS = 50


class TargetFit(QLearning):
    settings: OfflineQSettings

    @classmethod
    def build(cls, s: OfflineQSettings, spec: Spec) -> Self:
        critic = ActionCritic(s.network, interval=1 / spec.steps, count=2)
        return cls(s, spec.policy(s.network, cls.chooser(s), critic))

    def init(self, key: jax.Array) -> PyTree:
        return self.holding(self.fresh(key))

    def holding(self, weights: Weights) -> PyTree:
        return Networks.of(weights, self.settings)

    def policy(self, state: PyTree) -> QPolicy:
        return self.untrained.replace(weights=state.weights)

    def critic_penalty(self, policy: QPolicy, batch: Transitions) -> jax.Array | float:
        return 0.0

    def critic_loss(self, policy: QPolicy, batch: Transitions, errors: jax.Array) -> jax.Array:
        errors += policy.critic.level(policy.weights, batch.features)
        losses = optax.huber_loss(errors / policy.critic.interval, delta=self.settings.huber_delta)
        return losses + self.critic_penalty(policy, batch)

    def update(
        self, state: PyTree, log: Log, key: jax.Array, progress: Progress
    ) -> tuple[PyTree, Report]:
        s, policy, rate = self.settings, self.untrained, learning_rate(self.settings, progress)
        step_key, episode_key, deal_key, round_key = jax.random.split(key, 4)
        rows = read_transitions(log, s, policy, step_key, episode_key)
        share = s.critic_learning_rate_share * jnp.minimum(1, _USUAL_STEPS * policy.critic.interval)
        count, rates = len(rows.rewards), Rates(rate, rate * share, rate * share)
        dealt = deal_steps(deal_key, Passes(minibatches=s.rounds * s.critic_steps), count) % count

        def one_round(networks: Networks, own: PyTree) -> tuple[Networks, Metrics]:
            return self.round(policy, networks, take(rows, own[0]), own[1], 1.0, rates)

        rounds = dealt.reshape(s.rounds, s.critic_steps, -1), jax.random.split(round_key, s.rounds)
        state, metrics = jax.lax.scan(one_round, state, rounds)
        return state, Report(jax.tree.map(jnp.mean, metrics))
