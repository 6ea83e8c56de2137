"""Quoting both sides (Avellaneda and Stoikov 2008), with Cartea and Jaimungal's penalties."""

import math
from typing import Annotated, Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field, model_validator

from brokerjax.game.base import Game, GridSteps, Vector
from brokerjax.settings import Count, NonNegative, Positive

SIDES = (1, -1)  # what a fill of the bid and of the ask does to the inventory
_MOST_VALUES = 20_000_000


class MarketMaking(Game):
    steps: GridSteps = 1000
    arrival_rate: Positive = 140.0
    fill_decay: Positive = 1.5
    running_penalty: NonNegative = 0.01
    terminal_penalty: NonNegative = 0.001
    inventory_limit: Annotated[Count, Field(le=100_000)] = 100
    price_volatility: NonNegative = 2.0

    state_names: ClassVar = ("inventory",)
    action_names: ClassVar = ("bid_depth", "ask_depth")
    action_bounds: ClassVar = (0.0, None)
    shocks: ClassVar = 2  # for the fills and the price
    actions_are_rates: ClassVar = True  # a quote sets the rate of fills
    baselines: ClassVar = ("constant",)

    @property
    def action_scale(self) -> float:
        return 1 / self.fill_decay

    @property
    def fewest_steps(self) -> int:
        return math.ceil(2 * self.arrival_rate * self.horizon)

    def start(self) -> Vector:
        return [0.0]

    def _chances(self, inventory: Any, depths: Any, xp: Any = jnp) -> Any:
        """Of a fill on each side."""
        has_room = xp.array(SIDES) * inventory < self.inventory_limit
        return self.arrival_rate * self.dt * xp.exp(-self.fill_decay * depths) * has_room

    def _fills(self, state: Array, depths: Array, shock: Array) -> Array:
        return jax.scipy.special.ndtr(jnp.array(SIDES) * shock[0]) < self._chances(state[0], depths)

    def step(self, time: Array, state: Array, action: Array, shock: Array) -> tuple[Vector, Array]:
        fills = self._fills(state, action, shock)
        reward = (action * fills).sum() - self.running_penalty * state[0] ** 2 * self.dt
        return state + (jnp.array(SIDES) * fills).sum(), reward

    def final_reward(self, state: Array) -> Array:
        return -self.terminal_penalty * state[0] ** 2

    def profit(self, time: Array, state: Array, action: Array, shock: Array) -> Array:
        fills, move = self._fills(state, action, shock), self.price_volatility * jnp.sqrt(self.dt)
        return (action * fills).sum() + (
            state[0] + (jnp.array(SIDES) * fills).sum()
        ) * move * shock[1]

    def constant(self, time: Array, state: Array) -> Vector:
        return [1 / self.fill_decay] * 2

    def solve(self) -> tuple[float, np.ndarray]:
        """Backwards over every inventory. A row is what a purchase adds to the next value."""
        inventories = np.arange(-self.inventory_limit, self.inventory_limit + 1)
        values, rows = -self.terminal_penalty * inventories**2.0, []
        for _ in range(self.steps):
            rows.append(row := np.diff(values, prepend=values[0], append=values[-1]))
            gains = np.column_stack([row[1:], -row[:-1]])
            depths = np.maximum(1 / self.fill_decay - gains, 0)
            earned = (self._chances(inventories[:, None], depths, np) * (depths + gains)).sum(1)
            values = values + earned - self.running_penalty * inventories**2 * self.dt
        return values[self.inventory_limit], np.array(rows[::-1])

    def _gains(self, row: Array, state: Array) -> Array:
        place = jnp.round(state[0]).astype(int) + self.inventory_limit
        return jnp.stack([row[place + 1], -row[place]])

    def best_action(self, row: Array, state: Array) -> Array:
        return jnp.maximum(1 / self.fill_decay - self._gains(row, state), 0)

    def regret(self, row: Array, state: Array, action: Array) -> Array:
        def worth(depths: Array) -> Array:
            return self._chances(state[0], depths) * (depths + self._gains(row, state))

        return jnp.maximum(worth(self.best_action(row, state)) - worth(action), 0).sum()

    @model_validator(mode="after")
    def _well_posed(self) -> Self:
        if self.steps < self.fewest_steps:
            raise ValueError(
                "both sides could fill at once: raise steps to 2 × arrival_rate × horizon"
            )
        if 2 * self.inventory_limit * self.steps > _MOST_VALUES:
            raise ValueError(f"2 × inventory_limit × steps may be at most {_MOST_VALUES:,}")
        return self
