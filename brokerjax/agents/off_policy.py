"""What the Q-learning agents share: explore, remember, and learn against slow target networks.

An update plays a batch of episodes, then does `rounds` of learning. A round is `critic_steps`
steps of the critics, one of the actor, and one move of the targets.
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import optax
from flax import struct

from brokerjax.agents.base import Metrics, Progress, Report, Spec
from brokerjax.agents.optimiser import Learner, Weights, annealing, apply_gradients, new_learner
from brokerjax.agents.replay import Replay, Transitions, transitions_of
from brokerjax.agents.settings.off_policy import OffPolicySettings
from brokerjax.agents.twins import critic_losses, exploration_noise, twin_distance
from brokerjax.networks.choosers import Gaussian
from brokerjax.networks.critics import ActionCritic, fresh_level, level_output
from brokerjax.networks.encoder import Features
from brokerjax.networks.policy import Chooser, NetworkPolicy
from brokerjax.pytrees import take
from brokerjax.rollout.simulator import Experience, Simulator


class Networks(NamedTuple):
    actor: Learner
    critic: Learner
    targets: Weights


class OffPolicyState(NamedTuple):
    networks: Networks
    replay: Replay
    share_done: jax.Array


class OffPolicy(struct.PyTreeNode):
    settings: OffPolicySettings
    untrained: NetworkPolicy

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

    def later_values(
        self, policy: NetworkPolicy, target: NetworkPolicy, later: Features, key: jax.Array
    ) -> jax.Array:
        """What the states that followed are worth, less the critic's level."""
        raise NotImplementedError

    def actor_loss(
        self, policy: NetworkPolicy, features: Features, key: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        """The deterministic policy gradient. V does not depend on the action, so A is enough."""
        loss = -policy.critic.parts(policy, features, policy.choose((), features)[1])[1].mean()
        return loss, {"actor_loss": loss}

    def fresh_actor(self, key: jax.Array) -> Weights:
        return self.untrained.initialised(key).weights

    def init(self, key: jax.Array) -> OffPolicyState:
        s, policy = self.settings, self.untrained
        actor_key, critic_key, level_key = jax.random.split(key, 3)
        actor, critic = self.fresh_actor(actor_key), policy.critic.fresh(policy, critic_key)
        critic |= fresh_level(policy, level_key) if s.fits_differences else {}
        return self.holding(actor | critic)

    def holding(self, weights: Weights) -> OffPolicyState:
        s, policy = self.settings, self.untrained
        critic = {name: own for name, own in weights.items() if name in ("critic", "level")}
        actor = {name: own for name, own in weights.items() if name not in critic}
        networks = Networks(new_learner(actor, s), new_learner(critic, s), weights)

        seen, rewards = (
            jnp.ones((1, s.paths, len(policy.observation_names))),
            jnp.ones((1, s.paths)),
        )
        actions, mirrored = rewards[..., None] * policy.action_unit, seen if s.mirror else None
        example = Experience(seen, policy.initial_carry(s.paths), actions, rewards, mirrored)
        replay = Replay.empty(transitions_of(policy, example), s.replay_size // s.paths)
        return OffPolicyState(networks, replay, jnp.zeros(()))

    def policy(self, state: OffPolicyState) -> NetworkPolicy:
        weights = state.networks.actor.weights | state.networks.critic.weights
        return self.exploring(state.share_done).replace(weights=weights)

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

        def one_round(networks: Networks, keys: jax.Array) -> tuple[Networks, Metrics]:
            batches = replay.sample(keys[0], (s.critic_steps, -(-s.batch_size // s.paths)))
            return self._round(policy, networks, batches, keys[1], discount, rate)

        keys = jnp.stack([jax.random.split(k, s.rounds) for k in (replay_key, round_key)], 1)
        networks, metrics = jax.lax.scan(one_round, state.networks, keys)
        report = Report(jax.tree.map(jnp.mean, metrics), trades)
        return OffPolicyState(networks, replay, progress.share), report

    def _round(
        self,
        policy: NetworkPolicy,
        networks: Networks,
        batches: Transitions,
        key: jax.Array,
        discount: float,
        rate: jax.Array,
    ) -> tuple[Networks, Metrics]:
        s, (actor, critic, targets) = self.settings, networks
        target_key, actor_key = jax.random.split(key)
        policy = policy.replace(weights=actor.weights | critic.weights)
        target = policy.replace(weights=targets)
        later = self.later_values(policy, target, batches.later, target_key)
        later = (later + level_output(target, batches.later)).mean(-2)
        returns = batches.rewards + discount * batches.continues * later

        def critic_loss(weights: Weights, batch: Transitions, returns: jax.Array) -> jax.Array:
            judge, features = policy.replace(weights=weights), batch.features
            errors = judge.critic.outputs(judge, features, batch.actions) - returns
            distance = twin_distance(policy, features, 1, policy.critic.interval)
            return critic_losses(s, errors, level_output(judge, features), distance).mean()

        def critic_step(critic: Learner, data: Any) -> tuple[Learner, jax.Array]:
            loss, gradients = jax.value_and_grad(critic_loss)(critic.weights, *data)
            rates = {"critic": rate * s.critic_learning_rate_share, "level": rate}
            return apply_gradients(critic, gradients, s, rates), loss

        critic, losses = jax.lax.scan(critic_step, critic, (batches, returns))
        metrics = {"critic_loss": losses.mean()}
        if actor.weights:
            features = take(batches.features, -1)
            gradients, actor_metrics = jax.grad(
                lambda weights: self.actor_loss(
                    policy.replace(weights=weights | critic.weights), features, actor_key
                ),
                has_aux=True,
            )(actor.weights)
            actor = apply_gradients(actor, gradients, s, dict.fromkeys(gradients, rate))
            metrics |= actor_metrics
        moved: Any = optax.incremental_update(
            actor.weights | critic.weights, targets, s.target_rate
        )
        return Networks(actor, critic, moved), metrics
