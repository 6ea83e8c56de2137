"""The interface between an algorithm and the training loop."""

from typing import Any, NamedTuple, Protocol

import jax

from brokerjax.agents.settings import AGENT_SETTINGS
from brokerjax.pytrees import register_settings
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.simulator import Trades

for _section in AGENT_SETTINGS.values():
    register_settings(_section)

Metrics = dict[str, jax.Array]


class Progress(NamedTuple):
    update: jax.Array  # counted from zero
    updates: int

    @property
    def share(self) -> jax.Array:
        return self.update / self.updates


class Report(NamedTuple):
    metrics: Metrics  # scalars for the progress log
    trades: Trades | None  # every episode played, for the loop to price


class Agent(Protocol):
    """A pytree of hyperparameters with three pure methods. Its state is any pytree of arrays."""

    def init(self, key: jax.Array) -> Any: ...

    def update(
        self, state: Any, source: Any, key: jax.Array, progress: Progress, /
    ) -> tuple[Any, Report]:
        """`source` is a `Simulator`, or for an offline agent a `Log`."""

    def policy(self, state: Any) -> Policy: ...
