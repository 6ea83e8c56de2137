"""The interface between an algorithm and the training loop."""

from typing import Any, NamedTuple, Protocol

import jax

from brokerjax.rollout.policy import Policy
from brokerjax.rollout.simulator import Simulator, Trades


class Progress(NamedTuple):
    update: jax.Array  # counted from zero
    updates: int

    @property
    def share(self) -> jax.Array:
        return self.update / self.updates


class Report(NamedTuple):
    metrics: dict[str, jax.Array]  # scalars for the progress log
    trades: Trades | None  # every episode played, for the loop to price


class Agent(Protocol):
    """A pytree of hyperparameters with three pure methods. Its state is any pytree of arrays."""

    def init(self, key: jax.Array) -> Any: ...

    def update(
        self, state: Any, simulator: Simulator, key: jax.Array, progress: Progress
    ) -> tuple[Any, Report]: ...

    def policy(self, state: Any) -> Policy: ...
