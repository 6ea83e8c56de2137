"""What the offline agents share: read transitions from a log, and fit a critic to them.

One step's action moves Q by very little, so the critic is learnt by advantage updating (Baird
1994): Q(x, a) = V(x) + Δt × (A(x, a) − baseline(x)), and the Bellman error for each unit of time
is minimised by its true gradient. Bootstrapped targets are unstable here: a greedy step from a
value that lags overshoots, and no new data correct it.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import struct

from brokerjax.agents.base import Metrics, Progress, Report
from brokerjax.agents.minibatches import Mean, descend
from brokerjax.agents.optimiser import Learner, Weights, annealing, new_learner
from brokerjax.agents.settings.offline import OfflineQSettings, OfflineSettings
from brokerjax.networks.actors import Actor
from brokerjax.networks.critics import ActorWithQ
from brokerjax.networks.features import Features
from brokerjax.rollout.logged import Log, spread_steps


class Lesson(NamedTuple):
    """In network units, [steps, paths, ...]."""

    features: Features
    actions: jax.Array
    rewards: jax.Array  # in money
    later: Features  # [steps, outcomes × paths, ...]
    continues: jax.Array  # these two are [steps, 1]
    step_share: jax.Array  # of the horizon


class Offline(struct.PyTreeNode):
    settings: OfflineSettings
    blank: Actor  # the policy, less its weights

    def fresh(self, key: jax.Array) -> Actor:
        return self.blank.initialised(key)

    def init(self, key: jax.Array) -> Learner:
        return new_learner(self.fresh(key).weights)

    def policy(self, state: Learner) -> Any:
        return self.blank.replace(weights=state.weights)

    def loss(self, weights: Weights, lesson: Lesson, mean: Mean) -> tuple[jax.Array, Metrics]:
        raise NotImplementedError

    def _lesson(self, log: Log, step_key: jax.Array, episode_key: jax.Array) -> Lesson:
        s, policy, (count, steps) = self.settings, self.blank, log.actions.shape
        recorded = log.read(
            policy.observation_names,
            spread_steps(step_key, steps, s.decisions_on(steps)),
            jax.random.randint(episode_key, (s.paths,), 0, count),
            getattr(s, "average_shocks", False),
        )
        books, features = policy.perceive(recorded.books, recorded.observations)
        outcomes = recorded.later.shape[1] // s.paths
        books = jax.tree.map(lambda entry: jnp.tile(entry, outcomes), books)
        return Lesson(
            features,
            recorded.actions / policy.action_unit,
            recorded.rewards,
            policy.perceive(books, recorded.later)[1],
            recorded.continues,
            jnp.full(recorded.continues.shape, 1 / steps),
        )

    def update(
        self, state: Learner, log: Log, key: jax.Array, progress: Progress
    ) -> tuple[Learner, Report]:
        s, (*lesson_keys, minibatch_key) = self.settings, jax.random.split(key, 3)
        rates = dict.fromkeys(state.weights, s.learning_rate * annealing(s, progress))
        lesson = self._lesson(log, *lesson_keys)
        state, metrics = descend(state, self.loss, lesson, minibatch_key, s, rates)
        return state, Report(metrics, None)


class OfflineQ(Offline):
    """As it stands, TD3's twin critics and actor on a log: nothing keeps them near the data."""

    settings: OfflineQSettings
    blank: ActorWithQ

    def fresh(self, key: jax.Array) -> ActorWithQ:
        actor_key, critic_key, level_key = jax.random.split(key, 3)
        policy = self.blank.initialised(actor_key).with_fresh_level(level_key)
        return policy.with_fresh_critics(critic_key, self.settings.critics)

    def gains_of(self, policy: ActorWithQ, lesson: Lesson, actions: jax.Array) -> jax.Array:
        """What `actions` add to the logged ones, by each critic on a new first axis."""
        both, critics = (
            jnp.stack(jnp.broadcast_arrays(actions, lesson.actions)),
            self.settings.critics,
        )
        effects = jnp.stack([policy.q_parts(lesson.features, both, c)[1] for c in range(critics)])
        return effects[:, 0] - effects[:, 1]

    def gain(self, policy: ActorWithQ, lesson: Lesson) -> jax.Array:
        """The baseline less the logged action's A."""
        return self.gains_of(policy, lesson, policy.executed(policy.choose((), lesson.features)[1]))

    def actor_loss(self, policy: ActorWithQ, lesson: Lesson) -> jax.Array:
        """For each sample. Only the networks that are not the critic's learn from it."""
        return -self.gains_of(policy, lesson, policy.choose((), lesson.features)[1]).min(0)

    def critic_penalty(self, policy: ActorWithQ, lesson: Lesson) -> Any:
        return 0.0

    def size(self, features: Features) -> jax.Array:
        """How large errors are expected to be. They grow with the need to flatten."""
        return 1 + self.settings.urgency_discount * (features.urgency[..., :1] ** 2).sum(-1)

    def _values(self, policy: ActorWithQ, features: Features) -> jax.Array:
        critics = range(self.settings.critics)
        values = jnp.stack([policy.q_parts(features, jnp.zeros(()), c)[0] for c in critics])
        return values + policy.level_output(features)

    def critic_loss(self, policy: ActorWithQ, lesson: Lesson) -> jax.Array:
        now, later = (self._values(policy, seen) for seen in (lesson.features, lesson.later))
        later = lesson.continues * later.reshape(*now.shape[:-1], -1, now.shape[-1]).mean(-2)
        rates = (lesson.rewards / policy.value_unit + (later - now)) / lesson.step_share
        size, delta = self.size(lesson.features), self.settings.huber_delta
        losses = optax.huber_loss((rates + self.gain(policy, lesson)) / size, delta=delta)
        return losses.sum(0) + self.critic_penalty(policy, lesson) / size**2

    def loss(self, weights: Weights, lesson: Lesson, mean: Mean) -> tuple[jax.Array, Metrics]:
        frozen = jax.lax.stop_gradient(weights)
        judging = {name: weights[name] for name in ("critic", "level")}
        critic = self.blank.replace(weights=frozen | judging)
        actor = self.blank.replace(weights=weights | {name: frozen[name] for name in judging})
        critic_loss = mean(self.critic_loss(critic, lesson))
        actor_loss = mean(self.actor_loss(actor, lesson))
        return critic_loss + actor_loss, {"critic_loss": critic_loss, "actor_loss": actor_loss}
