"""The fixed rules that every result is shown beside: the reference, and the game's baselines."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from brokerjax.exact.answers import Answer, LinearAnswer
from brokerjax.exact.solution import problem_of
from brokerjax.games.actions import bounds_of, clip
from brokerjax.games.base import Game
from brokerjax.games.observation import step_at
from brokerjax.rollout.policy import LinearPolicy, Policy


class _InGame(Policy):
    game: Game

    @property
    def observation_names(self) -> tuple[str, ...]:
        return ("time", *self.game.state_names)

    def action(self, time: jax.Array, x: jax.Array) -> jax.Array:
        """For one path."""
        raise NotImplementedError

    def act(self, carry: Any, observation: jax.Array) -> tuple[Any, jax.Array]:
        times = observation[0, 0] if self.lockstep else observation[:, 0]
        actions = jax.vmap(self.action, (None if self.lockstep else 0, 0))(
            times, observation[:, 1:]
        )
        return carry, clip(actions, bounds_of(self.game))


class Baseline(_InGame):
    method: str = struct.field(pytree_node=False)

    def action(self, time: jax.Array, x: jax.Array) -> jax.Array:
        return jnp.asarray(getattr(self.game, self.method)(time, x), float)


class Optimal(_InGame):
    answer: Answer

    def action(self, time: jax.Array, x: jax.Array) -> jax.Array:
        return self.answer.action(step_at(time, self.game.dt, self.game.steps), x[:, None])[0]


def linear_policy(game: Game, rule: Any) -> LinearPolicy:
    return LinearPolicy(rule, game.dt, tuple(game.state_names), bounds_of(game, np))


def reference_policy(game: Game) -> Policy | None:
    """The optimum of the simplified game, clipped to the bounds."""
    answer = problem_of(game := game.simplified()).answer
    if isinstance(answer, LinearAnswer):
        return linear_policy(game, answer.rule)
    return None if answer is None else Optimal(game, answer)


def fixed_rules(game: Game) -> dict[str, Policy]:
    reference, own = reference_policy(game), game.own_baselines()
    baselines: dict[str, Policy] = (
        {name: linear_policy(game, rule) for name, rule in own.items()}
        if own
        else {name: Baseline(game, name) for name in game.baselines}
    )
    return baselines if reference is None else {"reference": reference, **baselines}
