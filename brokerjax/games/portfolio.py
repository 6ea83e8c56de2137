"""Trading several assets on signals, and ending flat (Gârleanu and Pedersen 2013)."""

from typing import Annotated, ClassVar, Self

import jax.numpy as jnp
from jax import Array
from pydantic import Field, model_validator

from brokerjax.game.base import Game, GridSteps, Vector
from brokerjax.settings import NonNegative, Positive, Real

_LISTS = ("execution_costs", "price_volatilities", "signal_reversions", "signal_volatilities")


class Portfolio(Game):
    steps: GridSteps = 500
    initial_inventories: Annotated[tuple[Real, ...], Field(min_length=1, max_length=100)] = (
        3,
        -2,
        1,
    )
    execution_costs: tuple[Positive, ...] = (1e-3, 2e-3, 7e-4)
    half_spread: NonNegative | None = None  # of every asset
    price_volatilities: tuple[NonNegative, ...] = (1.0, 1.5, 0.8)
    correlation: Annotated[Real, Field(ge=-1, le=1)] = 0.6
    signal_reversions: tuple[NonNegative, ...] = (3.0, 6.0, 10.0)
    signal_volatilities: tuple[NonNegative, ...] = (1.0, 1.0, 1.0)
    risk_aversion: NonNegative = 0.02
    terminal_penalty: NonNegative = 1.0

    action_scale: ClassVar = 10.0
    baselines: ClassVar = ("even", "idle")
    actions_are_rates: ClassVar = True

    @property
    def must_be_solved(self) -> bool:
        return not self.half_spread

    @property
    def assets(self) -> int:
        return len(self.initial_inventories)

    def _named(self, *kinds: str) -> tuple[str, ...]:
        return tuple(f"{kind}_{asset + 1}" for kind in kinds for asset in range(self.assets))

    @property
    def state_names(self) -> tuple[str, ...]:
        return self._named("inventory", "signal")

    @property
    def action_names(self) -> tuple[str, ...]:
        return self._named("speed")

    @property
    def shocks(self) -> int:
        return self.assets + 1  # each signal's, and that of the portfolio's value

    def start(self) -> Vector:
        return [*self.initial_inventories, *[0.0] * self.assets]

    def _variance(self, inventories: Array) -> Array:
        risks = jnp.array(self.price_volatilities) * inventories
        return self.correlation * risks.sum() ** 2 + (1 - self.correlation) * (risks**2).sum()

    def _trade(self, state: Array, speeds: Array) -> tuple[Array, Array]:
        """The inventories after it, and the earnings for each unit of time."""
        held, signals = state[: self.assets] + speeds * self.dt, state[self.assets :]
        earnings = held * signals - jnp.array(self.execution_costs) * speeds**2
        if self.half_spread is not None:
            earnings -= self.half_spread * jnp.abs(speeds)
        return held, earnings.sum()

    def step(self, time: Array, state: Array, action: Array, shock: Array) -> tuple[Vector, Array]:
        (inventories, signals), (held, earnings) = jnp.split(state, 2), self._trade(state, action)
        news = jnp.array(self.signal_volatilities) * jnp.sqrt(self.dt) * shock[:-1]
        signals = (1 - jnp.array(self.signal_reversions) * self.dt) * signals + news
        reward = (earnings - self.risk_aversion / 2 * self._variance(inventories)) * self.dt
        return jnp.concatenate([held, signals]), reward

    def final_reward(self, state: Array) -> Array:
        return -self.terminal_penalty * (state[: self.assets] ** 2).sum()

    def profit(self, time: Array, state: Array, action: Array, shock: Array) -> Array:
        held, earnings = self._trade(state, action)
        variance = jnp.maximum(self._variance(held), 0) * self.dt
        return earnings * self.dt + jnp.sqrt(variance) * shock[-1]

    def even(self, time: Array, state: Array) -> Vector:
        return -state[: self.assets] / (self.horizon - time)

    @model_validator(mode="after")
    def _well_posed(self) -> Self:
        if wrong := [key for key in _LISTS if len(getattr(self, key)) != self.assets]:
            raise ValueError(f"{wrong[0]} needs {self.assets} entries, as initial_inventories has")
        if self.correlation * (self.assets - 1) < -1:
            raise ValueError(f"{self.assets} assets cannot all have so negative a correlation")
        if max(self.signal_reversions) * self.dt >= 1:
            raise ValueError("signal_reversions must be below steps / horizon")
        return self
