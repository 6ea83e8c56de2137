"""A game as the simulator meets it: many paths at once, with whatever was worked out beforehand.

Paths lie on the last axis of states and shocks. An action is [paths, actions].
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.games.actions import Bounds, bounds_of, clip
from brokerjax.games.base import Game, RewardForm
from brokerjax.games.checks import check_game, check_methods


class State(NamedTuple):
    x: jax.Array  # [variables, paths]
    memory: dict[str, Any]  # whatever else the game keeps


class Outcome(NamedTuple):
    """What happened during a step. Under `jit`, a part that nobody reads is never computed."""

    action: jax.Array  # as executed
    reward: jax.Array
    final_reward: jax.Array  # that would follow, were this step the last
    profit: jax.Array | None
    other_rewards: dict[str, jax.Array]  # by form; these spread the final reward over the steps
    details: dict[str, jax.Array]

    def reward_in(self, form: RewardForm, is_last: Any) -> jax.Array:
        if form == "terminal":
            return self.reward + jnp.where(is_last, self.final_reward, 0)
        return self.other_rewards[form]


class Dynamics(struct.PyTreeNode):
    game: Any
    table: Any = None  # arrays with a row for each step
    is_bounded: bool = struct.field(pytree_node=False, default=True)

    @property
    def bounds(self) -> Bounds | None:
        return bounds_of(self.game) if self.is_bounded else None

    def start(self, shock: jax.Array) -> State:
        """The first step's `shock` tells the number of paths, and may draw a random start."""
        raise NotImplementedError

    def step(
        self, number: jax.Array | int, row: Any, state: State, action: jax.Array, shock: jax.Array
    ) -> tuple[State, Outcome]:
        raise NotImplementedError

    def observable(self, state: State) -> dict[str, jax.Array]:
        return dict(zip(self.game.state_names, state.x, strict=True))

    def feeding_back(self, state: State, observed: tuple[str, ...]) -> list[str]:
        """The entries of its memory that can move the state, or a policy that sees `observed`."""
        return list(state.memory)

    def final_sizes(self, state: State) -> dict[str, jax.Array]:
        """Quantities at the horizon whose root mean square is worth reporting."""
        return {}


def _floats(values: Any) -> jax.Array:
    return jnp.asarray(values, float)


class StepDynamics(Dynamics):
    """Of a game that is written for one path."""

    @classmethod
    def checked(cls, game: Game) -> Self:
        check_game(game)
        check_methods(game)
        return cls(game)

    def start(self, shock: jax.Array) -> State:
        return State(jnp.tile(_floats(self.game.start())[:, None], shock.shape[-1]), {})

    def step(
        self, number: jax.Array | int, row: Any, state: State, action: jax.Array, shock: jax.Array
    ) -> tuple[State, Outcome]:
        game, time = self.game, number * self.game.dt

        def one_path(x: jax.Array, action: jax.Array, shock: jax.Array) -> tuple[Any, Outcome]:
            after, reward = map(_floats, game.step(time, x, action, shock))
            before, final = (_floats(game.final_reward(at)) for at in (x, after))
            profit, running = game.profit(time, x, action, shock), reward + (final - before)
            return after, Outcome(action, reward, final, profit, {"running": running}, {})

        executed = clip(action, self.bounds)
        x, outcome = jax.vmap(one_path, (-1, 0, -1), (-1, 0))(state.x, executed, shock)
        return State(x, {}), outcome
