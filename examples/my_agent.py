import jax
import jax.numpy as jnp
from flax import struct
from jax.flatten_util import ravel_pytree

import brokerjax
from brokerjax.agents.base import Report
from brokerjax.networks.settings import NetworkSettings


class Search(brokerjax.AgentSettings):
    step_size: float = 0.02
    paths: int = 16

    def transitions_per_update(self, steps):
        return 2 * self.paths * steps

    def build(self, spec):
        return HillClimber(self, spec.policy(NetworkSettings(actor="gains")))


class HillClimber(struct.PyTreeNode):  # tries a change of weights both ways, on the same paths
    settings: Search
    untrained: object

    def init(self, key):
        return self.untrained.initialised(key).weights

    def policy(self, weights):
        return self.untrained.replace(weights=weights)

    def update(self, weights, simulator, key, progress):
        (point, unravel), (change_key, path_key) = ravel_pytree(weights), jax.random.split(key)
        s, change = self.settings, jax.random.normal(change_key, point.shape)
        tried = point + jnp.array([[1], [-1]]) * s.step_size * (1 - progress.share) * change
        found = jax.vmap(lambda p: simulator.payoffs(self.policy(unravel(p)), path_key, s.paths))
        payoffs = found(tried).mean(1)
        return unravel(tried[payoffs.argmax()]), Report({"payoff": payoffs.max()})
