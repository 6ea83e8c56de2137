"""Learning a Q-function against slow target networks, from replay or from a log.

A round is some steps of the critics, one of the actor, and one move of the targets.
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import optax
from flax import struct

from brokerjax.agents.base import Metrics
from brokerjax.agents.optimiser import Learner, Rates, apply_gradients, new_learner
from brokerjax.agents.replay_buffer import Transitions
from brokerjax.agents.settings.common import GradientSettings
from brokerjax.agents.settings.off_policy import OffPolicySettings
from brokerjax.agents.settings.offline import OfflineQSettings
from brokerjax.networks.critics import ActionCritic
from brokerjax.networks.distributions import Distribution, Jittered
from brokerjax.networks.encoder import Features
from brokerjax.networks.policy import NetworkPolicy
from brokerjax.networks.weights import Weights
from brokerjax.pytrees import take
from brokerjax.settings import PyTree

QPolicy = NetworkPolicy[Distribution, ActionCritic]


class Networks(NamedTuple):
    actor: Learner
    critic: Learner
    targets: Weights

    @classmethod
    def of(cls, weights: Weights, s: GradientSettings) -> Self:
        return cls(new_learner(weights.of_actor, s), new_learner(weights.of_critic, s), weights)

    @property
    def weights(self) -> Weights:
        return self.actor.weights | self.critic.weights


class QLearning(struct.PyTreeNode):
    """Where its methods take `targets`, those are the weights of the target networks."""

    settings: OffPolicySettings | OfflineQSettings
    untrained: QPolicy

    @classmethod
    def chooser(cls, settings: Any) -> Distribution:
        """The distribution by which its policy chooses actions."""
        return Jittered()

    def fresh_actor(self, key: jax.Array) -> Weights:
        return self.untrained.initialised(key).weights

    def fresh(self, key: jax.Array, with_level: bool = True) -> Weights:
        policy, (actor_key, critic_key, level_key) = self.untrained, jax.random.split(key, 3)
        features, actions = policy.example_inputs()[1], jnp.zeros((1, 1, policy.actor.actions))
        weights = self.fresh_actor(actor_key) | policy.critic.init(critic_key, features, actions)
        return weights | policy.critic.init_level(level_key, features) if with_level else weights

    def later_values(
        self, policy: QPolicy, targets: Weights, later: Features, key: jax.Array
    ) -> jax.Array:
        """What the states that followed are worth, less the critic's level."""
        raise NotImplementedError

    def critic_loss(self, policy: QPolicy, batch: Transitions, errors: jax.Array) -> jax.Array:
        """For each sample, given each critic's error before its level is added."""
        raise NotImplementedError

    def effect(self, policy: QPolicy, batch: Transitions, actions: jax.Array) -> jax.Array:
        """What an actor should raise. V does not depend on the action, so A is enough."""
        return policy.critic.parts(policy.weights, batch.features, actions)[1]

    def actor_loss(
        self, policy: QPolicy, targets: Weights, batch: Transitions, key: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        """The deterministic policy gradient."""
        loss = -self.effect(policy, batch, policy.choose(batch.features)).mean()
        return loss, {"actor_loss": loss}

    def round(
        self,
        policy: QPolicy,
        networks: Networks,
        batches: Transitions,
        key: jax.Array,
        discount: float,
        rates: Rates,
    ) -> tuple[Networks, Metrics]:
        s, (actor, critic, targets) = self.settings, networks
        target_key, actor_key = jax.random.split(key)
        policy = policy.replace(weights=networks.weights)
        later = self.later_values(policy, targets, batches.later, target_key)
        later = (later + policy.critic.level(targets, batches.later)).mean(-2)
        returns = batches.rewards + discount * batches.continues * later

        def critic_loss(weights: Weights, batch: Transitions, returns: jax.Array) -> jax.Array:
            errors = policy.critic.outputs(weights, batch.features, batch.actions) - returns
            return self.critic_loss(policy.replace(weights=weights), batch, errors).mean()

        def critic_step(critic: Learner, data: PyTree) -> tuple[Learner, jax.Array]:
            loss, gradients = jax.value_and_grad(critic_loss)(critic.weights, *data)
            return apply_gradients(critic, gradients, s, rates), loss

        def actor_loss(weights: Weights) -> tuple[jax.Array, Metrics]:
            learning = policy.replace(weights=weights | critic.weights)
            return self.actor_loss(learning, targets, take(batches, -1), actor_key)

        critic, losses = jax.lax.scan(critic_step, critic, (batches, returns))
        metrics = {"critic_loss": losses.mean()}
        if actor.weights.by_network:
            gradients, actor_metrics = jax.grad(actor_loss, has_aux=True)(actor.weights)
            actor, metrics = apply_gradients(actor, gradients, s, rates), metrics | actor_metrics
        moved = optax.incremental_update(actor.weights | critic.weights, targets, s.target_rate)
        return Networks(actor, critic, moved), metrics
