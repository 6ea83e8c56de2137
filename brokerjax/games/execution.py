"""Selling a position (Almgren and Chriss 2001), with a signal and transient impact."""

from typing import ClassVar, Self

import jax.numpy as jnp
from jax import Array
from pydantic import model_validator

from brokerjax.game.base import Game, GridSteps, Vector
from brokerjax.settings import NonNegative, Positive, Real


class Execution(Game):
    steps: GridSteps = 1000
    initial_inventory: Real = 10.0
    execution_cost: Positive = 1e-3
    half_spread: NonNegative | None = None
    impact: NonNegative = 2e-3
    resilience: NonNegative = 10.0
    signal_reversion: NonNegative = 5.0
    signal_volatility: NonNegative = 1.0
    running_penalty: NonNegative = 0.01
    terminal_penalty: NonNegative = 1.0
    price_volatility: NonNegative = 1.0
    action_limit: Positive | None = None

    state_names: ClassVar = ("inventory", "impact", "signal")
    action_names: ClassVar = ("speed",)
    shocks: ClassVar = 2  # the signal's and the price's
    baselines: ClassVar = ("even", "idle")
    actions_are_rates: ClassVar = True

    @property
    def must_be_solved(self) -> bool:
        return not self.half_spread

    @property
    def action_scale(self) -> float:
        return abs(self.initial_inventory) / self.horizon or 10.0

    @property
    def action_bounds(self) -> tuple[float, float] | None:
        return None if self.action_limit is None else (-self.action_limit, self.action_limit)

    @property
    def risk_penalty(self) -> tuple[str, float]:
        return "running_penalty", self.execution_cost / self.horizon**2

    def start(self) -> Vector:
        return [self.initial_inventory, 0.0, 0.0]

    def _trade(self, state: Array, speed: Array) -> tuple[Array, Array, Array]:
        """The inventory after it, the speed of impact, and the earnings for each unit of time."""
        inventory, impact, signal = state
        held, push = inventory + speed * self.dt, self.impact * speed - self.resilience * impact
        earnings = held * (signal + push) - self.execution_cost * speed**2
        if self.half_spread is not None:
            earnings -= self.half_spread * jnp.abs(speed)
        return held, push, earnings

    def step(self, time: Array, state: Array, action: Array, shock: Array) -> tuple[Vector, Array]:
        (inventory, impact, signal), dt = state, self.dt
        held, push, earnings = self._trade(state, action[0])
        news = self.signal_volatility * jnp.sqrt(dt) * shock[0]
        after = [held, impact + push * dt, (1 - self.signal_reversion * dt) * signal + news]
        return after, (earnings - self.running_penalty * inventory**2) * dt

    def final_reward(self, state: Array) -> Array:
        return -self.terminal_penalty * state[0] ** 2

    def profit(self, time: Array, state: Array, action: Array, shock: Array) -> Array:
        held, _, earnings = self._trade(state, action[0])
        return earnings * self.dt + held * self.price_volatility * jnp.sqrt(self.dt) * shock[1]

    def even(self, time: Array, state: Array) -> Vector:
        return [-state[0] / (self.horizon - time)]

    @model_validator(mode="after")
    def _fine_enough(self) -> Self:
        if max(self.resilience, self.signal_reversion) * self.dt >= 1:
            raise ValueError("resilience and signal_reversion must be below steps / horizon")
        return self
