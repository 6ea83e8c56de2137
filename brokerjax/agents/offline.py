"""What the offline agents share: reading transitions from a log."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.agents.base import Metrics, Progress, Report, Spec
from brokerjax.agents.minibatches import Mean, descend
from brokerjax.agents.optimiser import Learner, Weights, annealing, new_learner
from brokerjax.agents.settings.offline import OfflineSettings
from brokerjax.networks.encoder import Features
from brokerjax.networks.policy import NetworkPolicy
from brokerjax.rollout.logged import Log, spread_steps


class LogBatch(NamedTuple):
    """In network units, [steps, paths, ...]."""

    features: Features
    actions: jax.Array
    rewards: jax.Array  # in money
    later: Features  # [steps, outcomes × paths, ...]
    continues: jax.Array  # these two are [steps, 1]
    step_share: jax.Array  # of the horizon


def read_batch(
    log: Log,
    s: OfflineSettings,
    policy: NetworkPolicy,
    step_key: jax.Array,
    episode_key: jax.Array,
    average_shocks: bool = False,
) -> LogBatch:
    count, steps = log.shape
    recorded = log.read(
        policy.observation_names,
        spread_steps(step_key, steps, s.decisions_on(steps)),
        jax.random.randint(episode_key, (s.paths,), 0, count),
        average_shocks,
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


class Offline(struct.PyTreeNode):
    """An agent that descends one loss."""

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

    def update(
        self, state: Learner, log: Log, key: jax.Array, progress: Progress
    ) -> tuple[Learner, Report]:
        s, (step_key, episode_key, minibatch_key) = self.settings, jax.random.split(key, 3)
        rates = dict.fromkeys(state.weights, s.learning_rate * annealing(s, progress))
        batch = read_batch(log, s, self.untrained, step_key, episode_key, self.averages_shocks)
        state, metrics = descend(state, self.loss, batch, minibatch_key, s, rates)
        return state, Report(metrics, None)
