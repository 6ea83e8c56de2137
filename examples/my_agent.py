"""brokerjax train agent.name=my_agent:Search game.name=execution game.steps=50"""

import jax
import jax.numpy as jnp
from flax import struct

import brokerjax
from brokerjax.agents.base import Report
from brokerjax.networks.settings import NetworkSettings


class Search(brokerjax.AgentSettings):
    step_size: float = 0.02
    paths: int = 16

    def transitions_per_update(self, steps):
        return 2 * self.paths * steps

    def build(self, spec):
        return HillClimber(self, spec.policy(NetworkSettings(actor="gains", hidden=(4,))))


class HillClimber(struct.PyTreeNode):  # tries a change of weights both ways, on the same paths
    settings: Search
    untrained: object

    def init(self, key):
        return self.untrained.initialised(key).weights

    def policy(self, weights):
        return self.untrained.replace(weights=weights)

    def update(self, weights, simulator, key, progress):
        (point, unravel), keys = jax.flatten_util.ravel_pytree(weights), jax.random.split(key)
        size = self.settings.step_size * (1 - progress.share)
        tried = point + jnp.array([[1], [-1]]) * size * jax.random.normal(keys[0], point.shape)
        payoffs = jax.vmap(
            lambda p: simulator.payoffs(
                self.policy(unravel(p)), keys[1], self.settings.paths
            ).mean()
        )(tried)
        return unravel(tried[payoffs.argmax()]), Report({"payoff": payoffs.max()})
