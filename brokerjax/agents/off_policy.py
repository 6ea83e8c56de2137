"""What the online Q-learning agents share: play, remember, and do `rounds` of learning."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp

from brokerjax.agents.base import Metrics, Progress, Report, Spec
from brokerjax.agents.optimiser import Weights, annealing
from brokerjax.agents.q_learning import Networks, QLearning
from brokerjax.agents.replay import Replay, Transitions, transitions_of
from brokerjax.agents.settings.off_policy import OffPolicySettings
from brokerjax.agents.twins import critic_losses, exploration_noise, twin_distance
from brokerjax.networks.choosers import Gaussian
from brokerjax.networks.critics import ActionCritic, fresh_level, level_output
from brokerjax.networks.policy import Chooser, NetworkPolicy
from brokerjax.rollout.simulator import Experience, Simulator


class OffPolicyState(NamedTuple):
    networks: Networks
    replay: Replay
    share_done: jax.Array


class OffPolicy(QLearning):
    settings: OffPolicySettings

    @classmethod
    def chooser(cls, settings: Any) -> Chooser:
        return Gaussian()

    @classmethod
    def build(cls, s: OffPolicySettings, spec: Spec) -> Self:
        critic = ActionCritic(1 / s.decisions_on(spec.steps), s.critics, s.reward_scale)
        return cls(s, spec.policy(s.network, chooser=cls.chooser(s), critic=critic))

    def exploring(self, share_done: jax.Array) -> NetworkPolicy:
        """`untrained`, with the exploration that is due."""
        s: Any = self.settings
        log_std = jnp.log(s.exploration) + share_done * jnp.log(s.final_exploration_share)
        return self.untrained.with_chooser(log_std=log_std)

    def critic_loss(self, judge: NetworkPolicy, batch: Transitions, errors: jax.Array) -> jax.Array:
        distance = twin_distance(judge, batch.features, 1, judge.critic.interval)
        return critic_losses(self.settings, errors, level_output(judge, batch.features), distance)

    def init(self, key: jax.Array) -> OffPolicyState:
        s, policy = self.settings, self.untrained
        actor_key, critic_key, level_key = jax.random.split(key, 3)
        actor, critic = self.fresh_actor(actor_key), policy.critic.fresh(policy, critic_key)
        critic |= fresh_level(policy, level_key) if s.fits_differences else {}
        return self.holding(actor | critic)

    def holding(self, weights: Weights) -> OffPolicyState:
        s, policy = self.settings, self.untrained
        seen, rewards = (
            jnp.ones((1, s.paths, len(policy.observation_names))),
            jnp.ones((1, s.paths)),
        )
        actions, mirrored = rewards[..., None] * policy.action_unit, seen if s.mirror else None
        example = Experience(seen, policy.initial_carry(s.paths), actions, rewards, mirrored)
        replay = Replay.empty(transitions_of(policy, example), s.replay_size // s.paths)
        return OffPolicyState(Networks.of(weights, s), replay, jnp.zeros(()))

    def policy(self, state: OffPolicyState) -> NetworkPolicy:
        return self.exploring(state.share_done).replace(weights=state.networks.weights)

    def update(
        self, state: OffPolicyState, simulator: Simulator, key: jax.Array, progress: Progress
    ) -> tuple[OffPolicyState, Report]:
        s, (noise_key, market_key, replay_key, round_key) = self.settings, jax.random.split(key, 4)
        policy = self.policy(state._replace(share_done=progress.share))
        noise = exploration_noise(s, noise_key, simulator.steps, len(policy.action_unit))
        experience, trades = simulator.explore(
            policy, noise, market_key, reward=s.reward, paired=s.paired, mirror=s.mirror
        )
        replay = state.replay.adding(transitions_of(policy, experience))
        discount = s.discount ** (simulator.steps // len(noise))
        rate = s.learning_rate * annealing(s, progress)
        rates = dict.fromkeys(policy.weights, rate) | {
            "critic": rate * s.critic_learning_rate_share
        }

        def one_round(networks: Networks, keys: jax.Array) -> tuple[Networks, Metrics]:
            batches = replay.sample(keys[0], (s.critic_steps, -(-s.batch_size // s.paths)))
            return self.round(policy, networks, batches, keys[1], discount, rates)

        keys = jnp.stack([jax.random.split(k, s.rounds) for k in (replay_key, round_key)], 1)
        networks, metrics = jax.lax.scan(one_round, state.networks, keys)
        report = Report(jax.tree.map(jnp.mean, metrics), trades)
        return OffPolicyState(networks, replay, progress.share), report
