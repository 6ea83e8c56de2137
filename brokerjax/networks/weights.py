"""The weights of all of a policy's networks."""

from typing import Self

from flax import struct

from brokerjax.settings import PyTree


class Weights(struct.PyTreeNode):
    """A network that a policy lacks is None. Stored arrays are named after these fields."""

    actor: PyTree = None
    shape: PyTree = None  # of the distribution: its spread, or its free logits
    log_std: PyTree = None  # a learnt change to the scheduled exploration
    log_temperature: PyTree = None
    imitator: PyTree = None  # the mean of the logged actions
    spread: PyTree = None  # the log of their standard deviation
    expectile: PyTree = None
    critic: PyTree = None
    level: PyTree = None

    @property
    def by_network(self) -> dict[str, PyTree]:
        return {name: own for name, own in vars(self).items() if own is not None}

    def __or__(self, other: "Weights") -> Self:
        return self.replace(**other.by_network)

    @property
    def of_critic(self) -> "Weights":
        return Weights(critic=self.critic, level=self.level)

    @property
    def of_actor(self) -> "Weights":
        """All that are not the critic's."""
        return self.replace(critic=None, level=None)
