"""What the policy-gradient agents share: play, estimate advantages, step along the gradient.

docs/paired-ppo.md explains what each switch is for.
"""

from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.agents.advantages import (
    discounted_sums,
    scale_robustly,
    standardise,
    temporal_differences,
)
from brokerjax.agents.base import Metrics, Progress, Report, Spec
from brokerjax.agents.minibatches import Mean, descend
from brokerjax.agents.optimiser import Learner, Rates, Weights, annealing, new_learner
from brokerjax.agents.settings.on_policy import BootstrappedSettings, OnPolicySettings
from brokerjax.agents.twins import critic_losses, exploration_noise, twin_distance
from brokerjax.networks.choosers import Gaussian, Softmax, StateGaussian
from brokerjax.networks.critics import StateCritic, fresh_level, level_output, value_unit
from brokerjax.networks.encoder import Features
from brokerjax.networks.policy import NetworkPolicy
from brokerjax.pytrees import take
from brokerjax.rollout.simulator import Experience, Simulator, twin_difference
from brokerjax.teams import team_mean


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
    untrained: NetworkPolicy
    potential: Any = None

    @classmethod
    def build(cls, s: OnPolicySettings, spec: Spec) -> Self:
        choosers = {
            "gaussian": Gaussian(),
            "state_gaussian": StateGaussian(),
            "softmax": Softmax(count=s.speeds),
        }
        policy = spec.policy(
            s.network,
            chooser=choosers[s.distribution],
            critic=StateCritic(s.reward_scale) if s.has_critic else None,
            base=None if s.base_execution_cost is None else spec.given.linear_reference(),
        )
        return cls(s, policy, spec.given.potential(s.reward) if s.shaping else None)

    def init(self, key: jax.Array) -> Any:
        s, (actor_key, critics_key) = self.settings, jax.random.split(key)
        critic_key, level_key = jax.random.split(critics_key)
        policy = self.untrained
        weights = policy.initialised(actor_key).weights
        if policy.critic is not None:
            weights |= policy.critic.fresh(policy, critic_key)
            weights |= fresh_level(policy, level_key) if s.fits_differences else {}
        if s.learn_exploration:
            weights["log_std"] = jnp.zeros_like(policy.action_unit)
        return self.holding(weights)

    def holding(self, weights: Weights) -> Any:
        s = self.settings
        return OnPolicyState(new_learner(weights, s), jnp.log(s.exploration))

    def policy(self, state: Any) -> NetworkPolicy:
        return self.with_weights(state.learner.weights, state.scheduled_log_std)

    def with_weights(self, weights: Weights, scheduled_log_std: jax.Array) -> NetworkPolicy:
        log_std = scheduled_log_std + weights.get("log_std", 0.0)
        return self.untrained.with_chooser(log_std=log_std).replace(weights=weights)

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
        noise = exploration_noise(s, noise_key, simulator.steps, len(policy.action_unit))
        experience, trades = simulator.explore(
            policy,
            noise,
            market_key,
            reward=s.reward,
            paired=s.paired,
            mirror=s.mirror,
            potential=self.potential,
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
        self, policy: NetworkPolicy, experience: Experience, noise: jax.Array, steps: int
    ) -> Batch:
        s, carries, decisions = self.settings, experience.carries, len(noise)
        discount = s.discount ** (steps // decisions)
        advantage_lambda, critic_lambda = self.lambdas(decisions)
        values, errors = jnp.zeros(()), experience.rewards
        if policy.critic is not None:
            values, errors = temporal_differences(policy, experience, discount)
        returns = values + discounted_sums(errors, discount * critic_lambda)
        errors = twin_difference(errors) if s.paired else errors
        advantages = discounted_sums(errors, discount * advantage_lambda)
        rescale = scale_robustly if s.advantage_scaling == "robust" else standardise

        _, features = policy.perceive(carries.books, experience.observations)
        actions = experience.actions - policy.base_action(experience.observations)
        actions /= policy.action_unit
        units, chooser = policy.encoder.units, policy.chooser
        noise_size = jnp.mean(jnp.exp(chooser.log_std) * policy.action_unit / units.action)
        return Batch(
            features,
            carries.actor_memory,
            carries.critic_memory,
            chooser.outcome(policy, actions),
            chooser.log_prob_played(policy, carries.actor_memory, features, actions, noise),
            rescale(advantages / units.money),
            returns / value_unit(policy),
            twin_distance(policy, features, noise_size, 1 / decisions),
        )

    def loss(
        self, scheduled_log_std: jax.Array, weights: Weights, batch: Batch, mean: Mean
    ) -> tuple[jax.Array, Metrics]:
        policy = self.with_weights(weights, scheduled_log_std)
        actor_loss, metrics = self.actor_loss(policy, batch, mean)
        critic_loss, critic_metrics = self.critic_loss(policy, batch, mean)
        return actor_loss + critic_loss, metrics | critic_metrics

    def actor_loss(
        self, policy: NetworkPolicy, batch: Batch, mean: Mean
    ) -> tuple[jax.Array, Metrics]:
        distribution = policy.chooser.distribution(
            policy, take(batch.actor_memory, 0), batch.features
        )
        log_ratio = distribution.log_prob(batch.actions) - batch.log_probabilities
        if self.settings.advantage_scaling == "minibatch":
            advantages = standardise(batch.advantages, lambda values: team_mean(mean(values)))
            batch = batch._replace(advantages=advantages)
        objective, metrics = self.objective(log_ratio, batch, mean)
        entropy = mean(jnp.broadcast_to(distribution.entropy(), log_ratio.shape))
        if self.settings.distribution != "softmax":
            entropy += jnp.log(
                policy.action_unit
            ).sum()  # of the action, not of the network's output
        loss = -objective - self.settings.entropy_bonus * entropy
        return loss, metrics | {"actor_loss": -objective, "entropy": entropy}

    def critic_loss(self, policy: NetworkPolicy, batch: Batch, mean: Mean) -> tuple[Any, Metrics]:
        if policy.critic is None:
            return 0.0, {}
        _, values = policy.critic.output(policy, take(batch.critic_memory, 0), batch.features)
        level = level_output(policy, batch.features)
        loss = mean(
            critic_losses(self.settings, values - batch.returns, level, batch.twin_distance)
        )
        return loss, {"critic_loss": loss}
