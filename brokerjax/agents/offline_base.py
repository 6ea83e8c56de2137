"""What the offline agents share: read transitions from a log, and fit a critic to them.

One step's action moves Q by very little, so the critic is learnt by advantage updating (Baird
1994): Q(x, a) = V(x) + Δt × (A(x, a) − baseline(x)), and the Bellman error for each unit of time
is minimised by its true gradient. Bootstrapped targets are unstable here: a greedy step from a
value that lags overshoots, and no new data correct it.
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import optax
from flax import struct

from brokerjax.agents.base import Metrics, Progress, Report, Spec
from brokerjax.agents.minibatches import Mean, descend
from brokerjax.agents.optimiser import Learner, Weights, annealing, new_learner
from brokerjax.agents.settings.offline import OfflineQSettings, OfflineSettings
from brokerjax.networks.critics import ActionCritic, executed, fresh_level, level_output, value_unit
from brokerjax.networks.encoder import Features
from brokerjax.networks.policy import Chooser, NetworkPolicy
from brokerjax.rollout.logged import Log, spread_steps


class LogBatch(NamedTuple):
    """In network units, [steps, paths, ...]."""

    features: Features
    actions: jax.Array
    rewards: jax.Array  # in money
    later: Features  # [steps, outcomes × paths, ...]
    continues: jax.Array  # these two are [steps, 1]
    step_share: jax.Array  # of the horizon


class Offline(struct.PyTreeNode):
    settings: OfflineSettings
    untrained: NetworkPolicy

    @classmethod
    def build(cls, settings: Any, spec: Spec) -> Self:
        return cls(settings, spec.policy(settings.network))

    @property
    def averages_shocks(self) -> bool:
        return False

    def fresh(self, key: jax.Array) -> NetworkPolicy:
        return self.untrained.initialised(key)

    def init(self, key: jax.Array) -> Learner:
        return self.holding(self.fresh(key).weights)

    def holding(self, weights: Weights) -> Learner:
        return new_learner(weights, self.settings)

    def policy(self, state: Learner) -> Any:
        return self.untrained.replace(weights=state.weights)

    def loss(self, weights: Weights, batch: LogBatch, mean: Mean) -> tuple[jax.Array, Metrics]:
        raise NotImplementedError

    def _read(self, log: Log, step_key: jax.Array, episode_key: jax.Array) -> LogBatch:
        s, policy, (count, steps) = self.settings, self.untrained, log.shape
        recorded = log.read(
            policy.observation_names,
            spread_steps(step_key, steps, s.decisions_on(steps)),
            jax.random.randint(episode_key, (s.paths,), 0, count),
            self.averages_shocks,
        )
        books, features = policy.perceive(recorded.books, recorded.observations)
        outcomes = recorded.later.shape[1] // s.paths
        books = jax.tree.map(lambda entry: jnp.tile(entry, outcomes), books)
        return LogBatch(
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
        s, (*reading_keys, minibatch_key) = self.settings, jax.random.split(key, 3)
        rates = dict.fromkeys(state.weights, s.learning_rate * annealing(s, progress))
        batch = self._read(log, *reading_keys)
        state, metrics = descend(state, self.loss, batch, minibatch_key, s, rates)
        return state, Report(metrics, None)


class OfflineQ(Offline):
    """As it stands, TD3's twin critics and actor on a log: nothing keeps them near the data."""

    settings: OfflineQSettings

    @classmethod
    def chooser(cls, settings: Any) -> Chooser:
        return Chooser()

    @classmethod
    def build(cls, s: OfflineQSettings, spec: Spec) -> Self:
        # Here V is the whole value of a state, so no share of A is added to it.
        critic = ActionCritic(interval=0.0, count=s.critics)
        return cls(s, spec.policy(s.network, chooser=cls.chooser(s), critic=critic))

    @property
    def averages_shocks(self) -> bool:
        return self.settings.average_shocks

    def fresh(self, key: jax.Array) -> NetworkPolicy:
        actor_key, critic_key, level_key = jax.random.split(key, 3)
        policy = self.untrained.initialised(actor_key)
        return policy.including(
            **fresh_level(policy, level_key), **policy.critic.fresh(policy, critic_key)
        )

    def gains_of(self, policy: NetworkPolicy, batch: LogBatch, actions: jax.Array) -> jax.Array:
        """What `actions` add to the logged ones, by each critic on a new first axis."""
        both, critics = (
            jnp.stack(jnp.broadcast_arrays(actions, batch.actions)),
            self.settings.critics,
        )
        effects = jnp.stack(
            [policy.critic.parts(policy, batch.features, both, c)[1] for c in range(critics)]
        )
        return effects[:, 0] - effects[:, 1]

    def gain(self, policy: NetworkPolicy, batch: LogBatch) -> jax.Array:
        """The baseline less the logged action's A."""
        return self.gains_of(policy, batch, executed(policy, policy.choose((), batch.features)[1]))

    def actor_loss(self, policy: NetworkPolicy, batch: LogBatch) -> jax.Array:
        """For each sample. Only the networks that are not the critic's learn from it."""
        return -self.gains_of(policy, batch, policy.choose((), batch.features)[1]).min(0)

    def critic_penalty(self, policy: NetworkPolicy, batch: LogBatch) -> Any:
        return 0.0

    def size(self, features: Features) -> jax.Array:
        """How large errors are expected to be. They grow with the need to flatten."""
        return 1 + self.settings.urgency_discount * (features.hints[..., :1] ** 2).sum(-1)

    def _values(self, policy: NetworkPolicy, features: Features) -> jax.Array:
        critics = range(self.settings.critics)
        values = jnp.stack(
            [policy.critic.parts(policy, features, jnp.zeros(1), c)[0] for c in critics]
        )
        return values + level_output(policy, features)

    def critic_loss(self, policy: NetworkPolicy, batch: LogBatch) -> jax.Array:
        now, later = (self._values(policy, seen) for seen in (batch.features, batch.later))
        later = batch.continues * later.reshape(*now.shape[:-1], -1, now.shape[-1]).mean(-2)
        rates = (batch.rewards / value_unit(policy) + (later - now)) / batch.step_share
        size, delta = self.size(batch.features), self.settings.huber_delta
        losses = optax.huber_loss((rates + self.gain(policy, batch)) / size, delta=delta)
        return losses.sum(0) + self.critic_penalty(policy, batch) / size**2

    def loss(self, weights: Weights, batch: LogBatch, mean: Mean) -> tuple[jax.Array, Metrics]:
        frozen = jax.lax.stop_gradient(weights)
        judging = {name: weights[name] for name in ("critic", "level")}
        critic = self.untrained.replace(weights=frozen | judging)
        actor = self.untrained.replace(weights=weights | {name: frozen[name] for name in judging})
        critic_loss = mean(self.critic_loss(critic, batch))
        actor_loss = mean(self.actor_loss(actor, batch))
        return critic_loss + actor_loss, {"critic_loss": critic_loss, "actor_loss": actor_loss}
