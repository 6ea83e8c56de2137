"""The certainty-equivalent controller: the best response to an estimate of the hidden state."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.broker.game import SEEN, Broker
from brokerjax.broker.inferred_flow import InferredFlow, infer_flow, nothing_inferred
from brokerjax.game.actions import Bounds, bounds_of, clip
from brokerjax.game.linear import feedback, linear_action
from brokerjax.game.observation import Columns, by_name, step_at
from brokerjax.pytrees import row_of
from brokerjax.rollout.policy import Policy
from brokerjax.settings import PyTree

_SIGNAL = 3


class Estimating(Policy):
    """Knows the informed trader's nominal rule, and plays the best response to an estimate."""

    game: Broker
    informed_gains: np.ndarray
    rule: np.ndarray | jax.Array

    def estimate(self, carry: PyTree, seen: Columns) -> tuple[PyTree, jax.Array]:
        """The next carry, and the state as estimated, [5, paths]."""
        raise NotImplementedError

    def columns(self, observation: jax.Array) -> Columns:
        return by_name(self.observation_names, observation, lockstep=False)

    def step_of(self, seen: Columns) -> jax.Array:
        return step_at(seen["time"], self.game.dt, self.game.steps)

    def propose_action(self, carry: PyTree, observation: jax.Array) -> tuple[PyTree, jax.Array]:
        carry, x = self.estimate(carry, seen := self.columns(observation))
        return carry, linear_action(row_of(self.rule, self.step_of(seen)), x)

    def act(self, carry: PyTree, observation: jax.Array) -> tuple[PyTree, jax.Array]:
        carry, action = self.propose_action(carry, observation)
        return carry, clip(action, bounds_of(self.game))

    def within(self, bounds: Bounds | None) -> Self:
        limit = None if bounds is None else float(bounds.high[0])
        return self.replace(game=self.game.model_copy(update={"action_limit": limit}))

    def measures(
        self, carry: PyTree, observation: jax.Array, action: jax.Array, truth: Columns
    ) -> dict[str, jax.Array]:
        signal = self.estimate(carry, self.columns(observation))[1][_SIGNAL]
        return {"squared_signal_error": (signal - truth["signal"]) ** 2}


class Belief(NamedTuple):
    inferred: InferredFlow
    x: jax.Array  # [paths, 5]


class CertaintyEquivalent(Estimating):
    """Reads the informed trader's last order backwards for the signal."""

    @property
    def observation_names(self) -> tuple[str, ...]:
        return SEEN["partial"]

    def initial_carry(self, paths: int) -> Belief:
        return Belief(nothing_inferred(paths), jnp.zeros((paths, 5)))

    def estimate(self, carry: Belief, seen: Columns) -> tuple[Belief, jax.Array]:
        p, inferred = self.game, infer_flow(carry.inferred, seen)
        rule = row_of(self.informed_gains, self.step_of(seen) - 1).T
        unexplained = inferred.last_informed_flow - feedback(rule, carry.x.T.at[_SIGNAL].set(0))
        last_signal = jnp.where(seen["time"] > 0, unexplained / rule[_SIGNAL], 0)
        x = jnp.stack(
            [
                seen["broker_inventory"],
                p.initial_informed_inventory + inferred.informed_purchases,
                seen["impact"],
                (1 - p.signal_reversion * seen["dt"]) * last_signal,
                seen["uninformed_flow"],
            ]
        )
        return Belief(inferred, x.T), x
