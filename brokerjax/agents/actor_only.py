"""What the agents share that train an actor and no critic."""

from typing import Self

import jax
from flax import struct

from brokerjax.agents.base import Spec
from brokerjax.agents.optimiser import Learner, new_learner
from brokerjax.agents.settings.common import GradientSettings
from brokerjax.networks.distributions import Distribution
from brokerjax.networks.policy import NetworkPolicy
from brokerjax.networks.weights import Weights


class ActorOnly(struct.PyTreeNode):
    settings: GradientSettings
    untrained: NetworkPolicy[Distribution, None]

    @classmethod
    def build(cls, settings: GradientSettings, spec: Spec) -> Self:
        return cls(settings, spec.policy(settings.network))

    def init(self, key: jax.Array) -> Learner:
        return self.holding(self.untrained.initialised(key).weights)

    def holding(self, weights: Weights) -> Learner:
        return new_learner(weights, self.settings)

    def policy(self, state: Learner) -> NetworkPolicy[Distribution, None]:
        return self.untrained.replace(weights=state.weights)
