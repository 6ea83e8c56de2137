"""The interface between an algorithm and the training loop."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

import jax
import numpy as np

from brokerjax.errors import InputError
from brokerjax.game.actions import Bounds
from brokerjax.game.base import Game, RewardForm
from brokerjax.networks.actor import Actor
from brokerjax.networks.distributions import Distribution
from brokerjax.networks.encoder import Encoder
from brokerjax.networks.policy import C, D, NetworkPolicy
from brokerjax.networks.settings import NetworkSettings
from brokerjax.networks.weights import Weights
from brokerjax.rollout.policy import LinearPolicy, Policy
from brokerjax.rollout.simulator import Trades
from brokerjax.settings import PyTree

Metrics = dict[str, jax.Array]
_DETERMINISTIC = Distribution()


class AnswerKey(Protocol):
    """The game and its answer. `assumed` are game keys to change before it is solved."""

    @property
    def game(self) -> Game: ...

    def rule(self, name: str, **assumed: float) -> Policy:
        """The `reference`, or one of the game's baselines."""

    def linear_reference(self, **assumed: float) -> LinearPolicy: ...

    def potential(self, reward: RewardForm) -> np.ndarray:
        """The optimal values on the training grid."""


class Spec(NamedTuple):
    """All that an agent is told of a game."""

    steps: int  # of a training episode
    horizon: float
    action_names: tuple[str, ...]
    bounds: Bounds | None
    encoder: Callable[[NetworkSettings], Encoder]
    answer_key: AnswerKey | None

    def policy(
        self,
        network: NetworkSettings,
        distribution: D = _DETERMINISTIC,  # type: ignore[assignment, misc]
        critic: C = None,  # type: ignore[assignment, misc]
    ) -> NetworkPolicy[D, C]:
        """With no weights yet."""
        actions = len(self.action_names)
        actor = Actor(network, actions, distribution.heads(actions))
        return NetworkPolicy(self.encoder(network), actor, distribution, critic, self.bounds)

    @property
    def given(self) -> AnswerKey:
        if self.answer_key is None:
            raise InputError("Only an agent with `uses_reference` is given the answer key.")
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
    """A pytree of hyperparameters with three pure methods."""

    def init(self, key: jax.Array) -> PyTree: ...

    def update(
        self, state: PyTree, source: PyTree, key: jax.Array, progress: Progress, /
    ) -> tuple[PyTree, Report]:
        """`source` is a `Simulator`, or for an offline agent a `Log`."""

    def policy(self, state: PyTree) -> Policy: ...


@runtime_checkable
class Continuable(Protocol):
    """An agent that `training.start_from` can give another run's networks."""

    def holding(self, weights: Weights) -> PyTree:
        """Its first state, with these as the weights of its `NetworkPolicy`."""
