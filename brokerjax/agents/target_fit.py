"""The offline agents' update as their papers give it: logged transitions and target networks.

Rewards are counted for each unit of time, so that a penalty or a temperature means the same on
every grid.
"""

from typing import Any, Self

import jax
import jax.numpy as jnp
import optax

from brokerjax.agents.base import Metrics, Progress, Report, Spec
from brokerjax.agents.minibatches import deal_steps
from brokerjax.agents.offline import read_batch
from brokerjax.agents.optimiser import Weights, annealing
from brokerjax.agents.q_learning import Networks, QLearning
from brokerjax.agents.replay import Transitions
from brokerjax.agents.settings.common import Passes
from brokerjax.agents.settings.offline import OfflineQSettings
from brokerjax.networks.critics import ActionCritic, fresh_level, level_output, value_unit
from brokerjax.networks.policy import Chooser, NetworkPolicy
from brokerjax.pytrees import take
from brokerjax.rollout.logged import Log

# A target follows the optimiser's jitter, and only one step's reward pulls it back. So on a grid
# finer than this the critic's steps shrink with Δt.
_USUAL_STEPS = 50


class TargetFit(QLearning):
    settings: OfflineQSettings

    @classmethod
    def chooser(cls, settings: Any) -> Chooser:
        return Chooser()

    @classmethod
    def build(cls, s: OfflineQSettings, spec: Spec) -> Self:
        critic = ActionCritic(interval=1 / spec.steps, count=2)
        return cls(s, spec.policy(s.network, chooser=cls.chooser(s), critic=critic))

    def init(self, key: jax.Array) -> Networks:
        policy, (actor_key, critic_key, level_key) = self.untrained, jax.random.split(key, 3)
        critic = policy.critic.fresh(policy, critic_key) | fresh_level(policy, level_key)
        return self.holding(self.fresh_actor(actor_key) | critic)

    def holding(self, weights: Weights) -> Networks:
        return Networks.of(weights, self.settings)

    def policy(self, state: Networks) -> NetworkPolicy:
        return self.untrained.replace(weights=state.weights)

    def critic_loss(self, judge: NetworkPolicy, batch: Transitions, errors: jax.Array) -> jax.Array:
        rates = (errors + level_output(judge, batch.features)) / judge.critic.interval
        return optax.huber_loss(rates, delta=self.settings.huber_delta)

    def update(
        self, state: Networks, log: Log, key: jax.Array, progress: Progress
    ) -> tuple[Networks, Report]:
        s, policy = self.settings, self.untrained
        step_key, episode_key, deal_key, round_key = jax.random.split(key, 4)
        read = read_batch(log, s, policy, step_key, episode_key)
        rows = Transitions(
            read.features,
            read.actions,
            read.rewards / value_unit(policy),
            jax.tree.map(lambda group: jnp.expand_dims(group, 1), read.later),
            read.continues,
        )
        count, rate = len(rows.rewards), s.learning_rate * annealing(s, progress)
        critic_rate = (
            rate
            * s.critic_learning_rate_share
            * jnp.minimum(1, _USUAL_STEPS * policy.critic.interval)
        )
        rates = dict.fromkeys(state.actor.weights, rate)
        rates |= dict.fromkeys(state.critic.weights, critic_rate)
        dealt = deal_steps(deal_key, Passes(minibatches=s.rounds * s.critic_steps), count) % count

        def one_round(networks: Networks, own: Any) -> tuple[Networks, Metrics]:
            return self.round(policy, networks, take(rows, own[0]), own[1], 1.0, rates)

        rounds = (
            dealt.reshape(s.rounds, s.critic_steps, -1),
            jax.random.split(round_key, s.rounds),
        )
        state, metrics = jax.lax.scan(one_round, state, rounds)
        return state, Report(jax.tree.map(jnp.mean, metrics))
