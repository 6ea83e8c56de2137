"""What the policy-gradient agents share: play, estimate advantages, step along the gradient.

docs/paired-ppo.md explains what each switch is for.
"""

from functools import partial
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.agents.advantages import (
    scale_robustly,
    standardise,
    temporal_differences,
)
from brokerjax.agents.base import Metrics, Progress, Report, Spec
from brokerjax.agents.minibatches import Mean, descend
from brokerjax.agents.optimiser import Learner, Rates, learning_rate, new_learner
from brokerjax.agents.settings.on_policy import BootstrappedSettings, OnPolicySettings
from brokerjax.agents.twins import critic_losses, exploration_noise, lasting, twin_distance
from brokerjax.compute.algebra import discounted_sums
from brokerjax.game.base import Number
from brokerjax.networks.critics import StateCritic
from brokerjax.networks.dead_zone import DeadZone
from brokerjax.networks.distributions import Gaussian, Softmax, StateGaussian
from brokerjax.networks.encoder import Features
from brokerjax.networks.modules import Memory
from brokerjax.networks.policy import NetworkPolicy
from brokerjax.networks.weights import Weights
from brokerjax.pytrees import take
from brokerjax.rollout.policy import refuse_unseen
from brokerjax.rollout.simulator import Experience, Simulator, twin_difference
from brokerjax.settings import PyTree

_TETHERED_SHARE = 0.25  # of training
StochasticPolicy = NetworkPolicy[Gaussian, StateCritic | None]


class OnPolicyState(NamedTuple):
    learner: Learner
    scheduled_log_std: jax.Array


class Batch(NamedTuple):
    """An update's data in network units, [decisions, paths, ...]."""

    features: Features
    actor_memory: Memory
    critic_memory: Memory
    actions: jax.Array
    log_probabilities: jax.Array
    advantages: jax.Array
    returns: jax.Array
    twin_distance: jax.Array
    tether: jax.Array | None = None  # the strength of the pull toward an action of zero


class OnPolicy(struct.PyTreeNode):
    settings: OnPolicySettings
    untrained: StochasticPolicy
    potential: PyTree = None

    @classmethod
    def build(cls, s: OnPolicySettings, spec: Spec) -> Self:
        distributions = {
            "gaussian": Gaussian(),
            "state_gaussian": StateGaussian(),
            "dead_zone": DeadZone(),
            "softmax": Softmax(count=s.speeds),
        }
        critic = StateCritic(s.network, s.reward_scale) if s.has_critic else None
        policy = spec.policy(s.network, distributions[s.distribution], critic)
        if s.base_game:
            policy = policy.replace(base=(base := spec.given.linear_reference()))
            refuse_unseen(base, policy, "The rule that the agent corrects")
        return cls(s, policy, spec.given.potential(s.reward) if s.shaping else None)

    def init(self, key: jax.Array) -> PyTree:
        s, policy, (actor_key, critics_key) = self.settings, self.untrained, jax.random.split(key)
        critic_key, level_key = jax.random.split(critics_key)
        weights, (carry, features) = policy.initialised(actor_key).weights, policy.example_inputs()
        if policy.critic is not None:
            weights |= policy.critic.init(critic_key, carry.critic_memory, features)
            if s.fits_differences:
                weights |= policy.critic.init_level(level_key, features)
        if s.learn_exploration:
            weights |= Weights(log_std=jnp.zeros_like(policy.action_unit))
        return self.holding(weights)

    def holding(self, weights: Weights) -> PyTree:
        s = self.settings
        return OnPolicyState(new_learner(weights, s), jnp.log(s.exploration))

    def policy(self, state: PyTree) -> StochasticPolicy:
        return self.with_weights(state.learner.weights, state.scheduled_log_std)

    def with_weights(self, weights: Weights, scheduled_log_std: jax.Array) -> StochasticPolicy:
        log_std = scheduled_log_std + (0.0 if weights.log_std is None else weights.log_std)
        return self.untrained.with_distribution(log_std=log_std).replace(weights=weights)

    def update(
        self, state: PyTree, simulator: Simulator, key: jax.Array, progress: Progress
    ) -> tuple[PyTree, Report]:
        *play_keys, learning_key = jax.random.split(key, 3)
        log_std = self.scheduled_log_std(progress)
        batch, report = self.collect(state.learner.weights, progress, simulator, *play_keys)
        learner, metrics = self.learn(state.learner, log_std, batch, learning_key, progress)
        return OnPolicyState(learner, log_std), report._replace(metrics=metrics | report.metrics)

    def scheduled_log_std(self, progress: Progress) -> jax.Array:
        s = self.settings
        return jnp.log(s.exploration) + progress.share * jnp.log(s.final_exploration_share)

    def rates(self, progress: Progress) -> Rates:
        s, rate = self.settings, learning_rate(self.settings, progress)
        actor_rate = jnp.where(progress.update < s.critic_warmup_updates, 0, rate)
        return Rates(actor_rate, rate * s.critic_learning_rate_share, rate)

    def collect(
        self,
        weights: Weights,
        progress: Progress,
        simulator: Simulator,
        noise_key: jax.Array,
        market_key: jax.Array,
    ) -> tuple[Batch, Report]:
        s, policy = self.settings, self.with_weights(weights, self.scheduled_log_std(progress))
        noise = exploration_noise(s, noise_key, simulator.steps, policy.actor.actions)
        if s.lasting_noise_share is not None:
            noise = lasting(noise, jnp.maximum(1 - progress.share / s.lasting_noise_share, 0))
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
        if s.tether is not None:
            slack = jnp.minimum(progress.share / _TETHERED_SHARE, 1)
            batch = batch._replace(tether=jnp.full((len(noise), 1), s.tether * (1 - slack)))
        return batch, Report({"reward_volatility": experience.rewards.std()}, trades)

    def learn(
        self, learner: Learner, log_std: jax.Array, batch: Batch, key: jax.Array, progress: Progress
    ) -> tuple[Learner, Metrics]:
        loss = partial(self.loss, log_std)
        return descend(learner, loss, batch, key, self.settings, self.rates(progress))

    def lambdas(self, decisions: int) -> tuple[Number, Number]:
        """λ of the advantages and of the critic's targets.

        Set as a share of the horizon, a memory means the same on every grid.
        """
        s = self.settings
        assert isinstance(s, BootstrappedSettings)
        if s.gae_lambda is not None:
            return s.gae_lambda, s.gae_lambda
        advantage, critic = s.advantage_memory * decisions, s.critic_memory * decisions
        return jnp.exp(-1 / advantage), jnp.exp(-1 / critic)

    def objective(
        self, log_ratio: jax.Array, batch: Batch, mean: Mean
    ) -> tuple[jax.Array, Metrics]:
        """What the actor maximises. Its gradient here is the policy gradient."""
        return mean(log_ratio * batch.advantages), {}

    def _prepare(
        self, policy: StochasticPolicy, experience: Experience, noise: jax.Array, steps: int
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

        _, features = policy.encode(carries.encoder_memory, experience.observations)
        units, distribution = policy.encoder.units, policy.distribution
        noise_size = jnp.mean(jnp.exp(distribution.log_std) * policy.action_unit / units.action)
        # Each decision is a sequence of its own, which starts from the memory that it had.
        _, proposal = policy.propose(features.as_sequence(), carries.actor_memory)
        base = policy.base_action(experience.observations)
        actions = (experience.actions - base) / policy.action_unit
        if isinstance(distribution, DeadZone):  # rounding may have moved one off an exact zero
            actions = distribution.choose(proposal, noise[None])[0]
        return Batch(
            features,
            carries.actor_memory,
            carries.critic_memory,
            distribution.outcome(policy.space, actions),
            distribution.log_prob_drawn(proposal, noise[None])[0],
            rescale(advantages / units.money),
            returns / policy.value_unit,
            twin_distance(policy.encoder, features, noise_size, 1 / decisions),
        )

    def loss(
        self, scheduled_log_std: jax.Array, weights: Weights, batch: Batch, mean: Mean
    ) -> tuple[jax.Array, Metrics]:
        policy = self.with_weights(weights, scheduled_log_std)
        actor_loss, metrics = self.actor_loss(policy, batch, mean)
        critic_loss, critic_metrics = self.critic_loss(policy, batch, mean)
        return actor_loss + critic_loss, metrics | critic_metrics

    def actor_loss(
        self, policy: StochasticPolicy, batch: Batch, mean: Mean
    ) -> tuple[jax.Array, Metrics]:
        _, proposal = policy.propose(batch.features, take(batch.actor_memory, 0))
        law = policy.distribution.law(proposal)
        log_ratio = law.log_prob(batch.actions) - batch.log_probabilities
        if self.settings.advantage_scaling == "minibatch":
            batch = batch._replace(advantages=standardise(batch.advantages, mean))
        objective, metrics = self.objective(log_ratio, batch, mean)
        entropy = mean(jnp.broadcast_to(law.entropy(), log_ratio.shape))
        if self.settings.distribution != "softmax":  # of the action, not of the network's output
            entropy += jnp.log(policy.action_unit).sum()
        loss = -objective - self.settings.entropy_bonus * entropy
        if batch.tether is not None:
            # Where `step` ignores an action, nothing else would bring a strayed actor back.
            strayed = jnp.hypot(proposal.centre / proposal.space.typical, 1).sum(-1)
            loss += mean(batch.tether * strayed)
        return loss, metrics | {"actor_loss": -objective, "entropy": entropy}

    def critic_loss(
        self, policy: StochasticPolicy, batch: Batch, mean: Mean
    ) -> tuple[jax.Array, Metrics]:
        if (critic := policy.critic) is None:
            return jnp.zeros(()), {}
        _, values = critic.output(policy.weights, take(batch.critic_memory, 0), batch.features)
        errors, level = values - batch.returns, critic.level(policy.weights, batch.features)
        loss = mean(critic_losses(self.settings, errors, level, batch.twin_distance))
        return loss, {"critic_loss": loss}
