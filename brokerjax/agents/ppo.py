"""Proximal policy optimisation (Schulman et al. 2017, arXiv:1707.06347), plain or paired.

docs/paired-ppo.md explains what each switch is for.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import distrax
import jax
import jax.numpy as jnp
import optax
from flax import struct

from brokerjax.agents.advantages import (
    discounted_sums,
    scale_robustly,
    standardise,
    temporal_differences,
)
from brokerjax.agents.base import Progress, Report
from brokerjax.agents.minibatches import (
    Learner,
    Metrics,
    Weights,
    annealed_learning_rate,
    descend,
    new_learner,
)
from brokerjax.agents.settings import PPOSettings
from brokerjax.game.rewards import ValueFunction
from brokerjax.networks.actor_critic import ActorCritic
from brokerjax.networks.features import Features
from brokerjax.pytrees import register_settings, take
from brokerjax.rollout.simulator import Experience, Simulator, twin_difference

register_settings(PPOSettings)

Mean = Callable[[jax.Array], jax.Array]


class PPOState(NamedTuple):
    learner: Learner
    scheduled_log_std: jax.Array


class Batch(NamedTuple):
    """An update's data in network units, [steps, paths, ...]."""

    features: Features
    actor_memory: Any
    critic_memory: Any
    actions: jax.Array
    log_probabilities: jax.Array
    advantages: jax.Array
    returns: jax.Array
    twin_distance: jax.Array


def clipped_objective(ratio: jax.Array, advantage: jax.Array, clip_range: float) -> jax.Array:
    clipped = jnp.clip(ratio, 1 - clip_range, 1 + clip_range)
    return jnp.minimum(ratio * advantage, clipped * advantage)


class PPO(struct.PyTreeNode):
    settings: PPOSettings
    blank: ActorCritic  # the policy, less its weights
    potential: ValueFunction | None = None

    @property
    def _fits_differences(self) -> bool:
        return self.settings.paired and self.settings.paired_critic

    def init(self, key: jax.Array) -> PPOState:
        actor_key, critic_key = jax.random.split(key)
        policy = self.blank.initialised(actor_key)
        weights = policy.with_fresh_critic(critic_key, self._fits_differences).weights
        if self.settings.learn_exploration:
            weights["log_std"] = jnp.zeros(())
        return PPOState(new_learner(weights), jnp.log(self.settings.exploration))

    def policy(self, state: PPOState) -> ActorCritic:
        return self._with_weights(state.learner.weights, state.scheduled_log_std)

    def _with_weights(self, weights: Weights, scheduled_log_std: jax.Array) -> ActorCritic:
        return self.blank.replace(
            weights=weights,
            log_std=scheduled_log_std + weights.get("log_std", 0.0),
            reward_scale=self.settings.reward_scale,
        )

    def update(
        self, state: PPOState, simulator: Simulator, key: jax.Array, progress: Progress
    ) -> tuple[PPOState, Report]:
        s = self.settings
        noise_key, market_key, minibatch_key = jax.random.split(key, 3)
        log_std = jnp.log(s.exploration) + progress.share * jnp.log(s.final_exploration_share)
        policy = self._with_weights(state.learner.weights, log_std)

        noise = jax.random.normal(noise_key, (simulator.steps, s.paths // (2 if s.paired else 1)))
        experience, trades = simulator.explore(
            policy, policy.explore, noise, market_key, s.reward, s.paired, s.mirror, self.potential
        )
        batch = self._prepare(policy, experience, noise)

        rate = annealed_learning_rate(s, progress)
        actor_rate = jnp.where(progress.update < s.critic_warmup_updates, 0, rate)
        critic_rate = rate * s.critic_learning_rate_share
        rates = {"actor": actor_rate, "log_std": actor_rate, "critic": critic_rate, "level": rate}
        loss = partial(self._loss, log_std)
        learner, metrics = descend(
            state.learner, loss, batch, minibatch_key, s, rates, s.joint_gradient_clip
        )
        metrics["reward_volatility"] = experience.rewards.std()
        return PPOState(learner, log_std), Report(metrics, trades)

    def _decay(self, memory: float, steps: int) -> jax.Array | float:
        """γλ. Set as a share of the horizon, the memory means the same on every grid."""
        s = self.settings
        gae_lambda = jnp.exp(-1 / (memory * steps)) if s.gae_lambda is None else s.gae_lambda
        return s.discount * gae_lambda

    def _prepare(self, policy: ActorCritic, experience: Experience, noise: jax.Array) -> Batch:
        s, steps = self.settings, len(noise)
        values, errors = temporal_differences(policy, experience, s.discount)
        returns = values + discounted_sums(errors, self._decay(s.critic_memory, steps))
        if s.paired:
            errors, noise = twin_difference(errors), jnp.tile(noise, 2)
        advantages = discounted_sums(errors, self._decay(s.advantage_memory, steps))
        rescale = scale_robustly if s.advantage_scaling == "robust" else standardise

        carries, std = experience.carries, jnp.exp(policy.log_std)
        _, features = policy.perceive(carries.books, experience.observations)
        # The drift in inventory that exploration causes over an episode keeps this from zero.
        drift = std * policy.action_unit * policy.scales.horizon / steps**0.5
        gap = twin_difference(features.state[..., 0])
        own_actions = experience.actions - policy.base_action(experience.observations)
        return Batch(
            features,
            carries.actor_memory,
            carries.critic_memory,
            actions=own_actions / policy.action_unit,
            log_probabilities=distrax.Normal(0.0, std).log_prob(std * noise),
            advantages=rescale(advantages),
            returns=returns / policy.value_unit,
            twin_distance=jnp.hypot(gap, drift / policy.scales.inventory),
        )

    def _loss(
        self, scheduled_log_std: jax.Array, weights: Weights, batch: Batch, mean: Mean
    ) -> tuple[jax.Array, Metrics]:
        s, policy = self.settings, self._with_weights(weights, scheduled_log_std)
        _, centre = policy.actor_output(take(batch.actor_memory, 0), batch.features)
        std = jnp.exp(policy.log_std)
        log_ratio = distrax.Normal(centre, std).log_prob(batch.actions) - batch.log_probabilities
        # Far outside the clip range the ratio only threatens to overflow.
        ratio = jnp.exp(jnp.minimum(log_ratio, 20))
        actor_loss = -mean(clipped_objective(ratio, batch.advantages, s.clip_range))
        entropy = distrax.Normal(0.0, std * policy.action_unit).entropy()
        critic_loss = self._critic_loss(policy, batch, mean)
        return actor_loss - s.entropy_bonus * entropy + critic_loss, {
            "actor_loss": actor_loss,
            "critic_loss": critic_loss,
            "kl": mean(ratio - 1 - log_ratio),
            "clip_share": mean(jnp.abs(ratio - 1) > s.clip_range),
            "entropy": entropy,
        }

    def _critic_loss(self, policy: ActorCritic, batch: Batch, mean: Mean) -> jax.Array:
        _, values = policy.critic_output(take(batch.critic_memory, 0), batch.features)
        errors = values - batch.returns
        if not self._fits_differences:
            return mean(optax.l2_loss(errors))
        # Per unit of distance this is an error in slope, which is all that the actor learns from.
        slope_errors = twin_difference(errors) / batch.twin_distance
        delta = self.settings.huber_delta
        level_errors = jax.lax.stop_gradient(errors) + policy.level_output(batch.features)
        return mean(
            optax.huber_loss(slope_errors, delta=delta) / delta + optax.huber_loss(level_errors)
        )
