"""Small games with no closed form, most of whose optima can be worked out in another way."""

from typing import ClassVar

import jax.numpy as jnp
from jax.scipy.special import ndtr

import brokerjax


class Band(brokerjax.Game):
    """Trading on a signal at a spread."""

    cost: float = 1e-3
    half_spread: float = 0.03
    risk: float = 0.01
    reversion: float = 5.0
    exponent: int = 1
    state_names: ClassVar = ("held", "signal")
    action_names: ClassVar = ("speed",)
    shocks: ClassVar = 1
    action_scale: ClassVar = 10.0

    def start(self):
        return [0.0, 0.0]

    def step(self, time, state, action, shock):
        speed, signal = action[0], state[1]
        held = state[0] + speed * self.dt
        cost = self.cost * speed**2 + self.half_spread * jnp.abs(speed) ** self.exponent
        after = [held, signal - self.reversion * signal * self.dt + self.dt**0.5 * shock[0]]
        return after, (held * signal - cost - self.risk * held**2) * self.dt

    def final_reward(self, state):
        return -(state[0] ** 2)


class BoundedBand(Band):
    action_bounds: ClassVar = (-2.0, 4.0)
    hidden_names: ClassVar = ("signal",)


class Rebate(Band):
    """Its kink points the wrong way, so its loss is not convex."""

    half_spread: float = -0.001


class Stock(brokerjax.Game):
    """Whole units are ordered at a fixed fee, and a customer comes on some days."""

    steps: int = 12
    state_names: ClassVar = ("stock",)
    action_names: ClassVar = ("order",)
    action_bounds: ClassVar = (0.0, 6.0)
    shocks: ClassVar = 2  # the second matters to nothing
    action_scale: ClassVar = 2.0

    def start(self):
        return [0.0]

    def step(self, time, state, action, shock):
        stock = jnp.minimum(state[0] + jnp.round(action[0]), 8)
        sold = (ndtr(shock[0]) < 0.7) & (stock > 0)
        fee = 1.2 * (stock > state[0]) + 0.5 * (stock - state[0])
        return [stock - sold], 2.0 * sold - fee - 0.1 * stock

    def final_reward(self, state):
        return 0.0


class Newsvendor(brokerjax.Game):
    """One order, far above `action_scale`, for a demand of 100 ± 20."""

    steps: int = 1
    state_names: ClassVar = ("left",)
    action_names: ClassVar = ("order",)
    action_bounds: ClassVar = (0.0, None)
    shocks: ClassVar = 1
    action_scale: ClassVar = 1.0

    def start(self):
        return [0.0]

    def step(self, time, state, action, shock):
        sold = jnp.minimum(state[0] + action[0], 100 + 20 * shock[0])
        return [state[0] + action[0] - sold], 3 * sold - action[0]

    def final_reward(self, state):
        return 0.0


class Investor(brokerjax.Game):
    """A share of wealth in a stock, for the logarithm of final wealth."""

    steps: int = 20
    state_names: ClassVar = ("wealth",)
    action_names: ClassVar = ("share",)
    shocks: ClassVar = 1
    action_scale: ClassVar = 1.0

    def start(self):
        return [1000.0]

    def step(self, time, state, action, shock):
        risk = 0.4 * action[0] * self.dt**0.5
        return [state[0] * jnp.exp(0.2 * action[0] * self.dt - risk**2 / 2 + risk * shock[0])], 0.0

    def final_reward(self, state):
        return jnp.log(state[0] / 1000)


class Certain(Band):
    """With no shock and a signal that never moves, it pays to buy once and sell once."""

    steps: int = 2
    shocks: ClassVar = 0

    def start(self):
        return [0.0, 1.0]

    def step(self, time, state, action, shock):
        after, reward = super().step(time, state, action, [0.0])
        return [after[0], state[1]], reward


class MoneyPump(Band):
    """Its payoff has no maximum."""

    steps: int = 10

    def step(self, time, state, action, shock):
        return super().step(time, state, action, shock)[0], 0.0

    def final_reward(self, state):
        return jnp.sqrt(1 + state[0] ** 2)


class TiedVenues(Band):
    """Linear-quadratic, with two actions whose costs are strongly tied."""

    steps: int = 20
    half_spread: float = 0.0
    action_names: ClassVar = ("lit", "dark")

    def step(self, time, state, action, shock):
        after, reward = super().step(time, state, action.sum(keepdims=True), shock)
        return after, reward - 2e-4 * (action[0] ** 2 + 3 * action[1] ** 2) * self.dt


class Warehouse(brokerjax.Game):
    """Goods are paid for at once and sold later, and `step` itself clips what can be moved."""

    steps: int = 40
    state_names: ClassVar = ("stock", "cost")
    action_names: ClassVar = ("order",)
    shocks: ClassVar = 1
    action_scale: ClassVar = 2.0

    def start(self):
        return [0.0, 20.0]

    def step(self, time, state, action, shock):
        stock, cost = state
        moved = jnp.clip(action[0], -stock, 10 - stock)
        after = [stock + moved, cost + 0.15 * (20 - cost) + 1.5 * shock[0]]
        return after, -moved * cost - 0.6 * jnp.abs(moved) - 0.05 * moved**2

    def final_reward(self, state):
        return 0.0
