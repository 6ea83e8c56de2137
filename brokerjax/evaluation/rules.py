"""The fixed rules that every result is shown beside: the reference, and the game's baselines."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from brokerjax.exact.answers import Answer, LinearAnswer
from brokerjax.game.actions import bounds_of, clip
from brokerjax.game.base import Game
from brokerjax.game.observation import step_at
from brokerjax.rollout.policy import LinearPolicy, Policy
from brokerjax.settings import PyTree


class _InGame(Policy):
    game: Game

    @property
    def observation_names(self) -> tuple[str, ...]:
        return ("time", *self.game.state_names)

    def action(self, time: jax.Array, x: jax.Array) -> jax.Array:
        """For one path."""
        raise NotImplementedError

    def act(self, carry: PyTree, observation: jax.Array) -> tuple[PyTree, jax.Array]:
        return carry, clip(self.propose_action(carry, observation)[1], bounds_of(self.game))

    def propose_action(self, carry: PyTree, observation: jax.Array) -> tuple[PyTree, jax.Array]:
        times = observation[0, 0] if self.lockstep else observation[:, 0]
        actions = jax.vmap(self.action, (None if self.lockstep else 0, 0))(
            times, observation[:, 1:]
        )
        return carry, actions


class Baseline(_InGame):
    method: str = struct.field(pytree_node=False)

    def action(self, time: jax.Array, x: jax.Array) -> jax.Array:
        return jnp.asarray(getattr(self.game, self.method)(time, x), float)


class Optimal(_InGame):
    answer: Answer

    def action(self, time: jax.Array, x: jax.Array) -> jax.Array:
        return self.answer.action(step_at(time, self.game.dt, self.game.steps), x[:, None])[0]

    def propose_action(self, carry: PyTree, observation: jax.Array) -> tuple[PyTree, jax.Array]:
        if not self.lockstep:
            return super().propose_action(carry, observation)
        number = step_at(observation[0, 0], self.game.dt, self.game.steps)
        return carry, self.answer.action(number, observation[:, 1:].T)


def linear_policy(game: Game, rule: np.ndarray) -> LinearPolicy:
    return LinearPolicy(rule, game.dt, tuple(game.state_names), bounds_of(game, np))


def reference_policy(game: Game, answer: Answer) -> Policy:
    """The optimum, clipped to the bounds."""
    return (
        linear_policy(game, answer.rule)
        if isinstance(answer, LinearAnswer)
        else Optimal(game, answer)
    )
