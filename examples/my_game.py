"""brokerjax train game.name=my_game:Liquidation game.cost=2e-3"""

from typing import ClassVar

import jax.numpy as jnp

import brokerjax


class Liquidation(brokerjax.Game):
    """Sell ten units within the horizon, while a signal hints at where the price will go."""

    cost: float = 1e-3
    penalty: float = 1.0

    state_names: ClassVar = ("inventory", "signal")
    action_names: ClassVar = ("speed",)
    shocks: ClassVar = 1
    action_scale: ClassVar = 10.0
    actions_are_rates: ClassVar = True  # so it may train on a coarser grid

    def start(self):
        return jnp.array([10.0, 0.0])

    def step(self, time, state, action, shock):
        inventory, signal = state
        held = inventory + action[0] * self.dt
        next_signal = signal - 5 * signal * self.dt + jnp.sqrt(self.dt) * shock[0]
        reward = (held * signal - self.cost * action[0] ** 2) * self.dt
        return jnp.array([held, next_signal]), reward

    def final_reward(self, state):
        return -self.penalty * state[0] ** 2
