"""What the online Q-learning agents share: play, remember, and do `rounds` of learning."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp

from brokerjax.agents.base import Metrics, Progress, Report, Spec
from brokerjax.agents.optimiser import Rates, learning_rate
from brokerjax.agents.q_learning import Networks, QLearning, QPolicy
from brokerjax.agents.replay_buffer import ReplayBuffer, Transitions, transitions_of
from brokerjax.agents.settings.off_policy import ContinuousSettings, OffPolicySettings
from brokerjax.agents.twins import critic_losses, exploration_noise, twin_distance
from brokerjax.networks.critics import ActionCritic
from brokerjax.networks.distributions import Distribution, Gaussian
from brokerjax.networks.weights import Weights
from brokerjax.rollout.simulator import Experience, Simulator


class OffPolicyState(NamedTuple):
    networks: Networks
    replay: ReplayBuffer
    share_done: jax.Array


class OffPolicy(QLearning):
    settings: OffPolicySettings

    @classmethod
    def chooser(cls, settings: Any) -> Distribution:
        return Gaussian()

    @classmethod
    def build(cls, s: OffPolicySettings, spec: Spec) -> Self:
        critic = ActionCritic(s.network, s.reward_scale, 1 / s.decisions_on(spec.steps), s.critics)
        return cls(s, spec.policy(s.network, cls.chooser(s), critic))

    def exploring(self, share_done: jax.Array) -> QPolicy:
        """`untrained`, with the exploration that is due."""
        s = self.settings
        assert isinstance(s, ContinuousSettings)
        log_std = jnp.log(s.exploration) + share_done * jnp.log(s.final_exploration_share)
        return self.untrained.with_distribution(log_std=log_std)

    def critic_loss(self, policy: QPolicy, batch: Transitions, errors: jax.Array) -> jax.Array:
        distance = twin_distance(policy.encoder, batch.features, 1, policy.critic.interval)
        level = policy.critic.level(policy.weights, batch.features)
        return critic_losses(self.settings, errors, level, distance)

    def init(self, key: jax.Array) -> OffPolicyState:
        return self.holding(self.fresh(key, with_level=self.settings.fits_differences))

    def holding(self, weights: Weights) -> OffPolicyState:
        s, policy, rewards = self.settings, self.untrained, jnp.ones((1, self.settings.paths))
        seen = jnp.ones((*rewards.shape, len(policy.observation_names)))
        actions, mirrored = rewards[..., None] * policy.action_unit, seen if s.mirror else None
        example = Experience(seen, policy.initial_carry(s.paths), actions, rewards, mirrored)
        replay = ReplayBuffer.empty(transitions_of(policy, example), s.replay_size // s.paths)
        return OffPolicyState(Networks.of(weights, s), replay, jnp.zeros(()))

    def policy(self, state: OffPolicyState) -> QPolicy:
        return self.exploring(state.share_done).replace(weights=state.networks.weights)

    def update(
        self, state: OffPolicyState, simulator: Simulator, key: jax.Array, progress: Progress
    ) -> tuple[OffPolicyState, Report]:
        s, (noise_key, market_key, replay_key, round_key) = self.settings, jax.random.split(key, 4)
        policy = self.policy(state._replace(share_done=progress.share))
        noise = exploration_noise(s, noise_key, simulator.steps, policy.actor.actions)
        experience, trades = simulator.explore(
            policy, noise, market_key, reward=s.reward, paired=s.paired, mirror=s.mirror
        )
        replay = state.replay.adding(transitions_of(policy, experience))
        discount = s.discount ** (simulator.steps // len(noise))
        rate = learning_rate(s, progress)
        rates = Rates(rate, rate * s.critic_learning_rate_share, rate)

        def one_round(networks: Networks, keys: jax.Array) -> tuple[Networks, Metrics]:
            batches = replay.sample(keys[0], (s.critic_steps, -(-s.batch_size // s.paths)))
            return self.round(policy, networks, batches, keys[1], discount, rates)

        keys = jnp.stack([jax.random.split(k, s.rounds) for k in (replay_key, round_key)], 1)
        networks, metrics = jax.lax.scan(one_round, state.networks, keys)
        report = Report(jax.tree.map(jnp.mean, metrics), trades)
        return OffPolicyState(networks, replay, progress.share), report
