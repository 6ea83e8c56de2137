"""Hedging a sold call when every trade has a cost (Hodges and Neuberger 1989)."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array
from jax.scipy.stats import norm

from brokerjax.game.base import Game, GridSteps, Vector
from brokerjax.settings import NonNegative, Positive, Real


class OptionHedging(Game):
    """Risk is charged on the square of each step's hedging error, at Black–Scholes prices."""

    horizon: Positive = 0.25
    steps: GridSteps = 50
    initial_price: Positive = 100.0
    strike: Positive = 100.0
    volatility: Positive = 0.2
    half_spread: NonNegative = 0.002  # as a share of the price
    risk_aversion: NonNegative = 1.0
    initial_holding: Real = 0.5

    state_names: ClassVar = ("price", "holding")
    action_names: ClassVar = ("trade",)
    shocks: ClassVar = 1
    action_scale: ClassVar = 0.1
    baselines: ClassVar = ("delta", "whalley_wilmott")

    @property
    def risk_penalty(self) -> tuple[str, float]:
        return "risk_aversion", 1 / self.initial_price

    def start(self) -> Vector:
        return [self.initial_price, self.initial_holding]

    def _call(self, time: Array, price: Array) -> tuple[Array, Array, Array]:
        """Its value, delta and gamma."""
        deviation = self.volatility * jnp.sqrt(jnp.maximum(self.horizon - time, 1e-9 * self.dt))
        moneyness = jnp.log(price / self.strike) / deviation + deviation / 2
        delta, exercised = norm.cdf(moneyness), norm.cdf(moneyness - deviation)
        return (
            price * delta - self.strike * exercised,
            delta,
            norm.pdf(moneyness) / price / deviation,
        )

    def _hedge(self, time: Array, state: Array, trade: Array, shock: Array) -> tuple[Array, ...]:
        """The next price, the hedging error and the cost."""
        (price, holding), deviation = state, self.volatility * jnp.sqrt(self.dt)
        later = price * jnp.exp(deviation * shock - deviation**2 / 2)
        owed = self._call(time + self.dt, later)[0] - self._call(time, price)[0]
        error = (holding + trade) * (later - price) - owed
        return later, error, self.half_spread * price * jnp.abs(trade)

    def step(self, time: Array, state: Array, action: Array, shock: Array) -> tuple[Vector, Array]:
        price, error, cost = self._hedge(time, state, action[0], shock[0])
        return [price, state[1] + action[0]], -cost - self.risk_aversion / 2 * error**2

    def final_reward(self, state: Array) -> float:
        return 0.0

    def profit(self, time: Array, state: Array, action: Array, shock: Array) -> Array:
        _, error, cost = self._hedge(time, state, action[0], shock[0])
        return error - cost

    def delta(self, time: Array, state: Array) -> Vector:
        return [self._call(time, state[0])[1] - state[1]]

    def whalley_wilmott(self, time: Array, state: Array) -> Vector:
        """Trade to the nearer edge of their band around delta (1997), if outside it."""
        (price, holding), (_, delta, gamma) = state, self._call(time, state[0])
        cubed = 1.5 * self.half_spread * price * gamma**2 / jnp.maximum(self.risk_aversion, 1e-20)
        return [jnp.clip(holding, delta - jnp.cbrt(cubed), delta + jnp.cbrt(cubed)) - holding]
