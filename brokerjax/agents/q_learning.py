"""Learning a Q-function against slow target networks, from replay or from a log.

A round is some steps of the critics, one of the actor, and one move of the targets.
"""

from typing import Any, NamedTuple, Self

import jax
import optax
from flax import struct

from brokerjax.agents.base import Metrics
from brokerjax.agents.optimiser import Learner, Rates, Weights, apply_gradients, new_learner
from brokerjax.agents.replay import Transitions
from brokerjax.agents.settings.common import GradientSettings
from brokerjax.networks.critics import level_output
from brokerjax.networks.encoder import Features
from brokerjax.networks.policy import NetworkPolicy
from brokerjax.pytrees import take


class Networks(NamedTuple):
    actor: Learner  # whatever is not the critic's
    critic: Learner
    targets: Weights

    @classmethod
    def of(cls, weights: Weights, settings: GradientSettings) -> Self:
        critic = {name: own for name, own in weights.items() if name in ("critic", "level")}
        actor = {name: own for name, own in weights.items() if name not in critic}
        return cls(new_learner(actor, settings), new_learner(critic, settings), weights)

    @property
    def weights(self) -> Weights:
        return self.actor.weights | self.critic.weights


class QLearning(struct.PyTreeNode):
    settings: Any
    untrained: NetworkPolicy

    def fresh_actor(self, key: jax.Array) -> Weights:
        return self.untrained.initialised(key).weights

    def later_values(
        self, policy: NetworkPolicy, target: NetworkPolicy, later: Features, key: jax.Array
    ) -> jax.Array:
        """What the states that followed are worth, less the critic's level."""
        raise NotImplementedError

    def critic_loss(self, judge: NetworkPolicy, batch: Transitions, errors: jax.Array) -> jax.Array:
        """For each sample, given each critic's error before its level is added."""
        raise NotImplementedError

    def actor_loss(
        self, policy: NetworkPolicy, target: NetworkPolicy, batch: Transitions, key: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        """The deterministic policy gradient. V does not depend on the action, so A is enough."""
        features = batch.features
        loss = -policy.critic.parts(policy, features, policy.choose((), features)[1])[1].mean()
        return loss, {"actor_loss": loss}

    def round(
        self,
        policy: NetworkPolicy,
        networks: Networks,
        batches: Transitions,
        key: jax.Array,
        discount: float,
        rates: Rates,
    ) -> tuple[Networks, Metrics]:
        s, (actor, critic, targets) = self.settings, networks
        target_key, actor_key = jax.random.split(key)
        policy = policy.replace(weights=networks.weights)
        target = policy.replace(weights=targets)
        later = self.later_values(policy, target, batches.later, target_key)
        later = (later + level_output(target, batches.later)).mean(-2)
        returns = batches.rewards + discount * batches.continues * later

        def critic_loss(weights: Weights, batch: Transitions, returns: jax.Array) -> jax.Array:
            judge, features = policy.replace(weights=weights), batch.features
            errors = judge.critic.outputs(judge, features, batch.actions) - returns
            return self.critic_loss(judge, batch, errors).mean()

        def critic_step(critic: Learner, data: Any) -> tuple[Learner, jax.Array]:
            loss, gradients = jax.value_and_grad(critic_loss)(critic.weights, *data)
            return apply_gradients(critic, gradients, s, rates), loss

        critic, losses = jax.lax.scan(critic_step, critic, (batches, returns))
        metrics = {"critic_loss": losses.mean()}
        if actor.weights:
            batch = take(batches, -1)
            gradients, actor_metrics = jax.grad(
                lambda weights: self.actor_loss(
                    policy.replace(weights=weights | critic.weights), target, batch, actor_key
                ),
                has_aux=True,
            )(actor.weights)
            actor = apply_gradients(actor, gradients, s, rates)
            metrics |= actor_metrics
        moved: Any = optax.incremental_update(
            actor.weights | critic.weights, targets, s.target_rate
        )
        return Networks(actor, critic, moved), metrics
