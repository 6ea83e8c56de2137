"""A game as the simulator meets it: many paths at once, with whatever was worked out beforehand.

Paths lie on the last axis of states and shocks. An action is [paths, actions].
"""

from fractions import Fraction
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from brokerjax.game.actions import Bounds, bounds_of, clip
from brokerjax.game.base import Game, RewardForm
from brokerjax.pytrees import row_of
from brokerjax.settings import PyTree


class State(NamedTuple):
    x: jax.Array  # [variables, paths]
    memory: dict[str, PyTree]  # whatever else the game keeps


class Outcome(NamedTuple):
    """What happened during a step. Under `jit`, a part that nobody reads is never computed."""

    action: jax.Array  # as executed
    reward: jax.Array
    final_reward: jax.Array  # that would follow, were this step the last
    profit: jax.Array | None
    other_rewards: dict[str, jax.Array]  # by form; these spread the final reward over the steps
    details: dict[str, jax.Array]

    def reward_in(self, form: RewardForm, is_last: jax.Array | bool) -> jax.Array:
        if form == "terminal":
            return self.reward + jnp.where(is_last, self.final_reward, 0)
        return self.other_rewards[form]


def clock(game: Game) -> np.ndarray:
    """Step n is at nT/N, rounded once, so that it equals the decimal that a user would write."""
    top, bottom = Fraction(str(game.horizon)).as_integer_ratio()
    return np.array([n * top / (bottom * game.steps) for n in range(game.steps + 1)])


def _floats(values: object) -> jax.Array:
    return jnp.asarray(values, float)


class Dynamics(struct.PyTreeNode):
    """As it stands, of a game that is written for one path."""

    game: Game
    table: PyTree = None  # arrays with a row for each step
    times: PyTree = None  # its `clock`
    is_bounded: bool = struct.field(pytree_node=False, default=True)
    reward_forms: ClassVar[tuple[RewardForm, ...]] = ("terminal", "running")

    @property
    def shock_groups(self) -> tuple[int, ...]:
        """Each group has its own random stream, so that adding one changes no other."""
        return (self.game.shocks,)

    @property
    def shocks(self) -> int:
        return sum(self.shock_groups)

    @property
    def bounds(self) -> Bounds | None:
        return bounds_of(self.game) if self.is_bounded else None

    def start(self, shock: jax.Array) -> State:
        """The first step's `shock` tells the number of paths, and may draw a random start."""
        return State(jnp.tile(_floats(self.game.start())[:, None], shock.shape[-1]), {})

    def step(
        self,
        number: jax.Array | int,
        row: PyTree,
        state: State,
        action: jax.Array,
        shock: jax.Array,
    ) -> tuple[State, Outcome]:
        game, time = self.game, row_of(self.times, number)

        def one_path(
            x: jax.Array, action: jax.Array, shock: jax.Array
        ) -> tuple[jax.Array, Outcome]:
            after, reward = map(_floats, game.step(time, x, action, shock))
            before, final = (_floats(game.final_reward(at)) for at in (x, after))
            profit, running = game.profit(time, x, action, shock), reward + (final - before)
            profit = None if profit is None else _floats(profit)
            return after, Outcome(action, reward, final, profit, {"running": running}, {})

        executed = clip(action, self.bounds)
        x, outcome = jax.vmap(one_path, (-1, 0, -1), (-1, 0))(state.x, executed, shock)
        return State(x, {}), outcome

    def observable(self, state: State) -> dict[str, jax.Array]:
        return dict(zip(self.game.state_names, state.x, strict=True))

    def feeding_back(self, state: State, observed: tuple[str, ...]) -> list[str]:
        """The entries of its memory that can move the state, or a policy that sees `observed`."""
        return list(state.memory)

    def final_scores(self, state: State) -> dict[str, jax.Array]:
        """Scores of the state at the horizon, named as in the table of measures."""
        return {}
