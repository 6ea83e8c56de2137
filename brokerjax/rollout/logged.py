"""The game as an offline learner meets it: recorded episodes, and no way to play another."""

from typing import NamedTuple, Protocol

import jax
import numpy as np

from brokerjax.game.observation import Columns
from brokerjax.settings import PyTree


class Recorded(NamedTuple):
    """Some steps of some episodes, [steps, paths, ...]."""

    encoder_memory: PyTree  # as it stood before the observation
    observations: jax.Array
    actions: jax.Array
    rewards: jax.Array
    later: jax.Array  # [steps, outcomes, paths, names]
    continues: jax.Array  # [steps, 1]: false at the horizon, where `later` means nothing


def spread_steps(key: jax.Array, steps: int, count: int) -> jax.Array:
    """One step from each slice of the horizon. Slices narrow toward the end, where values race."""
    ends = np.arange(count + 1)
    ends += np.ceil((steps - count) * (1 - (1 - ends / count) ** 2)).astype(int)
    return jax.random.randint(key, (count,), ends[:-1], ends[1:])


class Log(Protocol):
    """A pytree of recorded episodes."""

    @property
    def shape(self) -> tuple[int, int]:
        """Episodes, and steps in each."""

    def read(
        self, names: tuple[str, ...], numbers: jax.Array, episodes: jax.Array, average: bool = False
    ) -> Recorded:
        """With `average`, each step is followed by several outcomes whose mean is expected."""

    def is_outside(self, seen: Columns) -> jax.Array:
        """Whether each step of whole episodes is somewhere that the log never was at that time."""
