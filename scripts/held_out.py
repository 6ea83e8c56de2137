"""Three small games on which no learner is ever tuned, to show how its settings carry over."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

import brokerjax
from brokerjax.game.base import Vector


class Investor(brokerjax.Game):
    """Merton's investor, who pays a fee on each trade and can neither borrow nor sell short."""

    steps: int = 50
    horizon: float = 5.0
    fee: float = 0.01

    state_names: ClassVar = ("cash", "stock")
    action_names: ClassVar = ("buy",)
    shocks: ClassVar = 1
    action_scale: ClassVar = 0.1

    def start(self) -> Vector:
        return [1.0, 0.0]

    def step(self, time: Array, state: Array, action: Array, shock: Array) -> tuple[Vector, float]:
        bought = jnp.clip(action[0], -state[1], state[0] / (1 + self.fee))
        growth = jnp.exp(0.06 * self.dt + 0.2 * jnp.sqrt(self.dt) * shock[0])
        return [state[0] - bought - self.fee * jnp.abs(bought), (state[1] + bought) * growth], 0.0

    def final_reward(self, state: Array) -> Array:
        return -0.5 / jnp.maximum(state[0] + (1 - self.fee) * state[1], 1e-3) ** 2


class Battery(brokerjax.Game):
    """Buying power when it is cheap, within the room that the battery has left."""

    steps: int = 48
    wear: float = 2.0

    state_names: ClassVar = ("charge", "price")
    action_names: ClassVar = ("buy",)
    action_bounds: ClassVar = (-0.25, 0.25)
    shocks: ClassVar = 1
    action_scale: ClassVar = 0.2

    def start(self) -> Vector:
        return [0.0, 50.0]

    def step(self, time: Array, state: Array, action: Array, shock: Array) -> tuple[Vector, Array]:
        (charge, price), usual = state, 50 + 10 * jnp.sin(4 * jnp.pi * time)
        bought = jnp.clip(action[0], -charge, 1 - charge)
        after = [charge + bought, price + 0.2 * (usual - price) + 5 * shock[0]]
        return after, -bought * price - self.wear * jnp.abs(bought)

    def final_reward(self, state: Array) -> float:
        return 0.0


class Bonus(brokerjax.Game):
    """A manager who is paid only at the end: a bonus above a target, and a share of any loss."""

    steps: int = 30
    target: float = 0.5

    state_names: ClassVar = ("gain",)
    action_names: ClassVar = ("stake",)
    action_bounds: ClassVar = (0.0, 2.0)
    shocks: ClassVar = 1
    action_scale: ClassVar = 1.0

    def start(self) -> Vector:
        return [0.0]

    def step(self, time: Array, state: Array, action: Array, shock: Array) -> tuple[Vector, float]:
        return [state[0] + action[0] * (0.3 * self.dt + jnp.sqrt(self.dt) * shock[0])], 0.0

    def final_reward(self, state: Array) -> Array:
        return (state[0] > self.target) + 0.5 * jnp.minimum(state[0], 0)
