"""What the policy-gradient agents share: play, estimate advantages, step along the gradient.

docs/paired-ppo.md explains what each switch is for.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.agents.advantages import (
    discounted_sums,
    scale_robustly,
    standardise,
    temporal_differences,
)
from brokerjax.agents.base import Metrics, Progress, Report
from brokerjax.agents.minibatches import Mean, descend
from brokerjax.agents.optimiser import Learner, Rates, Weights, annealing, new_learner
from brokerjax.agents.settings.on_policy import BootstrappedSettings, OnPolicySettings
from brokerjax.agents.twins import critic_losses, exploration_noise, twin_distance
from brokerjax.game.rewards import ValueFunction
from brokerjax.networks.critics import ActorCritic, Judged
from brokerjax.networks.features import Features
from brokerjax.pytrees import take
from brokerjax.rollout.simulator import Experience, Simulator, twin_difference


class OnPolicyState(NamedTuple):
    learner: Learner
    scheduled_log_std: jax.Array


class Batch(NamedTuple):
    """An update's data in network units, [decisions, paths, ...]."""

    features: Features
    actor_memory: Any
    critic_memory: Any
    actions: jax.Array
    log_probabilities: jax.Array
    advantages: jax.Array
    returns: jax.Array
    twin_distance: jax.Array


class OnPolicy(struct.PyTreeNode):
    settings: OnPolicySettings
    blank: Judged  # the policy, less its weights
    potential: ValueFunction | None = None

    def init(self, key: jax.Array) -> Any:
        actor_key, critics_key = jax.random.split(key)
        critic_key, level_key = jax.random.split(critics_key)
        policy = self.blank.initialised(actor_key)
        if isinstance(policy, ActorCritic):
            policy = policy.with_fresh_critic(critic_key)
            if self.settings.fits_differences:
                policy = policy.with_fresh_level(level_key)
        if self.settings.learn_exploration:
            policy = policy.including(log_std=jnp.zeros(()))
        return OnPolicyState(new_learner(policy.weights), jnp.log(self.settings.exploration))

    def policy(self, state: Any) -> Judged:
        return self.with_weights(state.learner.weights, state.scheduled_log_std)

    def with_weights(self, weights: Weights, scheduled_log_std: jax.Array) -> Judged:
        return self.blank.replace(
            weights=weights,
            log_std=scheduled_log_std + weights.get("log_std", 0.0),
            reward_scale=self.settings.reward_scale,
        )

    def update(
        self, state: Any, simulator: Simulator, key: jax.Array, progress: Progress
    ) -> tuple[Any, Report]:
        *play_keys, learning_key = jax.random.split(key, 3)
        log_std = self.scheduled_log_std(progress)
        batch, report = self.collect(state.learner.weights, log_std, simulator, *play_keys)
        learner, metrics = self.learn(state.learner, log_std, batch, learning_key, progress)
        return OnPolicyState(learner, log_std), report._replace(metrics=metrics | report.metrics)

    def scheduled_log_std(self, progress: Progress) -> jax.Array:
        s = self.settings
        return jnp.log(s.exploration) + progress.share * jnp.log(s.final_exploration_share)

    def rates(self, progress: Progress) -> Rates:
        s = self.settings
        rate = s.learning_rate * annealing(s, progress)
        actor_rate = jnp.where(progress.update < s.critic_warmup_updates, 0, rate)
        actor_rates = dict.fromkeys(["actor", "shape", "log_std"], actor_rate)
        return actor_rates | {"critic": rate * s.critic_learning_rate_share, "level": rate}

    def collect(
        self,
        weights: Weights,
        log_std: jax.Array,
        simulator: Simulator,
        noise_key: jax.Array,
        market_key: jax.Array,
    ) -> tuple[Batch, Report]:
        s, policy = self.settings, self.with_weights(weights, log_std)
        noise = exploration_noise(s, noise_key, simulator.steps)
        experience, trades = simulator.explore(
            policy, None, noise, market_key, s.reward, s.paired, s.mirror, self.potential
        )
        batch = self._prepare(policy, experience, noise, simulator.steps)
        return batch, Report({"reward_volatility": experience.rewards.std()}, trades)

    def learn(
        self, learner: Learner, log_std: jax.Array, batch: Batch, key: jax.Array, progress: Progress
    ) -> tuple[Learner, Metrics]:
        loss = partial(self.loss, log_std)
        return descend(learner, loss, batch, key, self.settings, self.rates(progress))

    def lambdas(self, decisions: int) -> tuple[Any, Any]:
        """λ of the advantages and of the critic's targets.

        Set as a share of the horizon, a memory means the same on every grid.
        """
        s = self.settings
        assert isinstance(s, BootstrappedSettings)
        if s.gae_lambda is not None:
            return s.gae_lambda, s.gae_lambda
        advantage, critic = s.advantage_memory * decisions, s.critic_memory * decisions
        return jnp.exp(-1 / advantage), jnp.exp(-1 / critic)

    def objective(self, log_ratio: jax.Array, batch: Batch, mean: Mean) -> tuple[Any, Metrics]:
        """What the actor maximises. Its gradient here is the policy gradient."""
        return mean(log_ratio * batch.advantages), {}

    def _prepare(
        self, policy: Judged, experience: Experience, noise: jax.Array, steps: int
    ) -> Batch:
        s, carries, decisions = self.settings, experience.carries, len(noise)
        discount = s.discount ** (steps // decisions)
        advantage_lambda, critic_lambda = self.lambdas(decisions)
        values, errors = jnp.zeros(()), experience.rewards
        if isinstance(policy, ActorCritic):
            values, errors = temporal_differences(policy, experience, discount)
        returns = values + discounted_sums(errors, discount * critic_lambda)
        errors = twin_difference(errors) if s.paired else errors
        advantages = discounted_sums(errors, discount * advantage_lambda)
        rescale = scale_robustly if s.advantage_scaling == "robust" else standardise

        _, features = policy.perceive(carries.books, experience.observations)
        actions = experience.actions - policy.base_action(experience.observations)
        actions /= policy.action_unit
        scales, std = policy.scales, jnp.exp(policy.log_std)
        drift = std * policy.action_unit * scales.horizon / decisions**0.5 / scales.inventory
        return Batch(
            features,
            carries.actor_memory,
            carries.critic_memory,
            actions,
            policy.log_prob_played(carries.actor_memory, features, actions, noise),
            rescale(advantages / scales.money),
            returns / policy.value_unit,
            twin_distance(features, drift),
        )

    def loss(
        self, scheduled_log_std: jax.Array, weights: Weights, batch: Batch, mean: Mean
    ) -> tuple[jax.Array, Metrics]:
        policy = self.with_weights(weights, scheduled_log_std)
        actor_loss, metrics = self.actor_loss(policy, batch, mean)
        critic_loss, critic_metrics = self.critic_loss(policy, batch, mean)
        return actor_loss + critic_loss, metrics | critic_metrics

    def actor_loss(self, policy: Judged, batch: Batch, mean: Mean) -> tuple[jax.Array, Metrics]:
        _, distribution = policy.distribution(take(batch.actor_memory, 0), batch.features)
        log_ratio = distribution.log_prob(batch.actions) - batch.log_probabilities
        objective, metrics = self.objective(log_ratio, batch, mean)
        entropy = mean(jnp.broadcast_to(distribution.entropy(), log_ratio.shape))
        if policy.form != "softmax":
            entropy += jnp.log(policy.action_unit)  # of the speed, not of the network's output
        loss = -objective - self.settings.entropy_bonus * entropy
        return loss, metrics | {"actor_loss": -objective, "entropy": entropy}

    def critic_loss(self, policy: Judged, batch: Batch, mean: Mean) -> tuple[Any, Metrics]:
        if not isinstance(policy, ActorCritic):
            return 0.0, {}
        _, values = policy.critic_output(take(batch.critic_memory, 0), batch.features)
        level = policy.level_output(batch.features)
        loss = mean(
            critic_losses(self.settings, values - batch.returns, level, batch.twin_distance)
        )
        return loss, {"critic_loss": loss}
