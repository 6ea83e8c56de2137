"""What the offline agents share: read episodes from a log, and fit a critic to them.

One step's action moves Q by very little, so the critic is learnt as in advantage updating
(Tallec et al. 2019, arXiv:1901.09732): Q(x, a) = V(x) + Δt × (A(x, a) − baseline(x)).
V follows Q(λ) returns (Harutyunyan et al. 2016, arXiv:1602.04951), and A follows single steps.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import struct

from brokerjax.agents.advantages import discounted_sums
from brokerjax.agents.base import Metrics, Progress, Report
from brokerjax.agents.minibatches import Mean, descend
from brokerjax.agents.optimiser import Learner, Weights, annealing, new_learner
from brokerjax.agents.settings.offline import OfflineQSettings, OfflineSettings
from brokerjax.networks.actors import Actor
from brokerjax.networks.critics import ActorWithQ
from brokerjax.networks.features import Features
from brokerjax.rollout.logged import Log, Recorded, spread_pairs


class Lesson(NamedTuple):
    """In network units, [steps, paths, ...]."""

    features: Features
    actions: jax.Array
    returns: Any = None  # what V should be
    rates: Any = None  # [steps, paths, critics]: what A should be, but for a part due to the state


class Offline(struct.PyTreeNode):
    settings: OfflineSettings
    blank: Actor  # the policy, less its weights

    def fresh(self, key: jax.Array) -> Actor:
        return self.blank.initialised(key)

    def init(self, key: jax.Array) -> Learner:
        return new_learner(self.fresh(key).weights)

    def policy(self, state: Learner) -> Any:
        return self.blank.replace(weights=state.weights)

    def lesson(self, policy: Any, recorded: Recorded, widths: Any, steps: int) -> Lesson:
        """Each recorded step stands for `widths` of an episode's `steps`."""
        _, features = policy.perceive(recorded.books, recorded.observations)
        return Lesson(features, recorded.actions / policy.action_unit)

    def loss(self, weights: Weights, lesson: Lesson, mean: Mean) -> tuple[jax.Array, Metrics]:
        raise NotImplementedError

    def update(
        self, state: Learner, log: Log, key: jax.Array, progress: Progress
    ) -> tuple[Learner, Report]:
        s, (count, steps) = self.settings, log.actions.shape
        step_key, episode_key, minibatch_key = jax.random.split(key, 3)
        numbers, widths = spread_pairs(step_key, steps, s.decisions_on(steps) // 2)
        episodes = jax.random.randint(episode_key, (s.paths,), 0, count)
        average = getattr(s, "average_shocks", False)
        recorded = log.read(self.blank.observation_names, numbers, episodes, average)
        lesson = self.lesson(self.policy(state), recorded, widths[:, None], steps)
        rates = dict.fromkeys(state.weights, s.learning_rate * annealing(s, progress))
        state, metrics = descend(state, self.loss, lesson, minibatch_key, s, rates)
        return state, Report(metrics, None)


class OfflineQ(Offline):
    """As it stands, this is TD3 on a log: nothing keeps the actor near the data."""

    settings: OfflineQSettings
    blank: ActorWithQ

    def fresh(self, key: jax.Array) -> ActorWithQ:
        actor_key, critic_key, level_key = jax.random.split(key, 3)
        policy = self.blank.initialised(actor_key).with_fresh_level(level_key)
        return policy.with_fresh_critics(critic_key, self.settings.critics)

    def baseline(self, policy: ActorWithQ, features: Features, critic: int) -> jax.Array:
        """The part of A that V already counts: that of the policy's own action."""
        own = policy.executed(policy.choose((), features)[1])
        return policy.q_parts(features, own, critic)[1]

    def actor_loss(self, policy: ActorWithQ, lesson: Lesson) -> jax.Array:
        """For each sample. Only the networks that are not the critic's learn from it."""
        return -policy.q_parts(lesson.features, policy.choose((), lesson.features)[1])[1]

    def critic_penalty(self, policy: ActorWithQ, lesson: Lesson) -> Any:
        return 0.0

    def lesson(self, policy: ActorWithQ, recorded: Recorded, widths: Any, steps: int) -> Lesson:
        (rows, paths), rewards = recorded.actions.shape, recorded.rewards / policy.value_unit
        books, features = policy.perceive(recorded.books, recorded.observations)
        outcomes, actions = recorded.later.shape[1] // paths, recorded.actions / policy.action_unit
        books = jax.tree.map(lambda entry: jnp.tile(entry, outcomes), books)
        _, later = policy.perceive(books, recorded.later)
        decay, returns, rates = jnp.exp(-1 / (self.settings.critic_memory * rows)), [], []
        for critic in range(self.settings.critics):
            value, effect = policy.q_parts(features, actions, critic)
            value += policy.level_output(features)
            then = policy.q_parts(later, jnp.zeros(()), critic)[0] + policy.level_output(later)
            then = recorded.continues * then.reshape(rows, outcomes, paths).mean(1)
            rates.append((rewards + (then - value)) * steps)
            errors = (rates[-1] - effect + self.baseline(policy, features, critic)) / steps
            returns.append(value + discounted_sums(widths * errors, decay))
        return Lesson(features, actions, jnp.stack(returns).min(0), jnp.stack(rates, -1))

    def loss(self, weights: Weights, lesson: Lesson, mean: Mean) -> tuple[jax.Array, Metrics]:
        s, policy = self.settings, self.blank.replace(weights=weights)
        losses, level = self.critic_penalty(policy, lesson), policy.level_output(lesson.features)
        for critic in range(s.critics):
            value, effect = policy.q_parts(lesson.features, lesson.actions, critic)
            # Only the level may fit what a step's paths share. Logged inventories are small, so
            # a small error in the level would otherwise become a large one in their weights.
            shared = value.mean(-1, keepdims=True)
            value += jax.lax.stop_gradient(shared) - shared
            # Neighbouring steps stand in for twins: nearly the same state, and another action.
            misfit = effect - lesson.rates[..., critic]
            for errors in (value + level - lesson.returns, misfit - misfit[::-1]):
                losses += optax.huber_loss(errors, delta=s.huber_delta) / s.huber_delta
        judged = policy.including(critic=jax.lax.stop_gradient(weights["critic"]))
        metrics = {"critic_loss": mean(losses), "actor_loss": mean(self.actor_loss(judged, lesson))}
        return metrics["critic_loss"] + metrics["actor_loss"], metrics
