"""The interface between an algorithm and the training loop."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax

from brokerjax.errors import InputError
from brokerjax.games.actions import Bounds
from brokerjax.games.base import RewardForm
from brokerjax.networks.encoder import Encoder
from brokerjax.networks.policy import NetworkPolicy, Weights
from brokerjax.networks.settings import NetworkSettings
from brokerjax.rollout.policy import LinearPolicy, Policy
from brokerjax.rollout.simulator import Trades

Metrics = dict[str, jax.Array]


class Given(Protocol):
    """The game and its answer key. A `cost` is an execution cost to assume in place of its own."""

    @property
    def game(self) -> Any: ...

    def rule(self, name: str, cost: float | None = None) -> Policy:
        """The `reference`, or one of the game's baselines."""

    def linear_reference(self, cost: float | None = None) -> LinearPolicy: ...

    def potential(self, reward: RewardForm) -> Any:
        """The optimal values on the training grid."""


class Spec(NamedTuple):
    """All that an agent is told of a game."""

    steps: int  # of a training episode
    horizon: float
    action_names: tuple[str, ...]
    bounds: Bounds | None
    encoder: Callable[[NetworkSettings], Encoder]
    answer_key: Given | None

    def policy(self, network: NetworkSettings, **parts: Any) -> NetworkPolicy:
        """With no weights yet. The `parts` are any of `chooser`, `critic` and `base`."""
        return NetworkPolicy({}, self.encoder(network), self.bounds, network, **parts)

    @property
    def given(self) -> Given:
        if self.answer_key is None:
            raise InputError(
                "Only an agent whose `uses_reference` is true is given the answer key."
            )
        return self.answer_key


class Progress(NamedTuple):
    update: jax.Array  # counted from zero
    updates: int

    @property
    def share(self) -> jax.Array:
        return self.update / self.updates


class Report(NamedTuple):
    metrics: Metrics  # scalars for the progress log
    trades: Trades | None = None  # every episode played, for the loop to price


class Agent(Protocol):
    """A pytree of hyperparameters with three pure methods. Its state is any pytree of arrays."""

    def init(self, key: jax.Array) -> Any: ...

    def update(
        self, state: Any, source: Any, key: jax.Array, progress: Progress, /
    ) -> tuple[Any, Report]:
        """`source` is a `Simulator`, or for an offline agent a `Log`."""

    def policy(self, state: Any) -> Policy: ...


@runtime_checkable
class Continuable(Protocol):
    """An agent that `training.start_from` can give another run's networks."""

    def holding(self, weights: Weights) -> Any:
        """Its first state, with these as the weights of its `NetworkPolicy`."""
