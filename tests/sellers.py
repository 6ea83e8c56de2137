"""Small games that are nearly linear-quadratic, or slightly broken, and a few networks."""

from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp

import brokerjax


class Seller(brokerjax.Game):
    """Linear-quadratic. Subclasses add a `bonus` to the rate of reward."""

    steps: int = 20
    state_names: ClassVar = ("held", "signal")
    action_names: ClassVar = ("speed",)
    shocks: ClassVar = 1
    action_scale: ClassVar = 10.0

    def start(self):
        return [10.0, 0.0]

    def bonus(self, time, state, speed):
        return 0.0

    def step(self, time, state, action, shock):
        held = state[0] + action[0] * self.dt
        signal = state[1] - 5 * state[1] * self.dt + self.dt**0.5 * shock[0]
        rate = held * state[1] - 1e-3 * action[0] ** 2 + self.bonus(time, state, action[0])
        return [held, signal], rate * self.dt

    def final_reward(self, state):
        return -(state[0] ** 2)


class DearEarly(Seller):
    """Trading is dear before a time, which the `form` states in one of several ways."""

    until: float = 0.3
    form: int = 0

    def bonus(self, time, state, speed):
        is_early = [
            time < self.until,
            self.horizon - time > self.horizon - self.until,
            time / self.horizon < self.until / self.horizon,
        ][self.form]
        return -0.05 * is_early * speed**2


class Flawed(Seller):
    """A kink, a jump or a bump of some `size`, at a `place` of one variable."""

    flaw: int = 0
    variable: int = 0  # or 2, for the final reward
    place: float = 5.0
    width: float = 0.5
    size: float = 1.0

    def _flaw(self, x):
        gap = (x - self.place) / self.width
        shapes = jnp.array([jnp.maximum(1 - jnp.abs(gap), 0), jnp.abs(gap) < 1, jnp.exp(-(gap**2))])
        return self.size * shapes[self.flaw]

    def bonus(self, time, state, speed):
        return self._flaw(state[self.variable]) if self.variable < 2 else 0.0

    def final_reward(self, state):
        return -(state[0] ** 2) + (self._flaw(state[0]) if self.variable == 2 else 0.0)


class InLots(Seller):
    action_scale: ClassVar = 0.5

    def step(self, time, state, action, shock):
        return super().step(time, state, action / self.dt, shock)


class SeldomNan(Seller):
    """The signal seldom passes the `limit`, but then the reward is NaN."""

    limit: float = 1.25

    def bonus(self, time, state, speed):
        return 0.01 * jnp.sqrt(self.limit - state[1])


class Deaf(Seller):
    def step(self, time, state, action, shock):
        return super().step(time, state, 0 * action, shock)


class Secretive(Seller):
    hidden_names: ClassVar = ("signal",)


class NeverBuys(Seller):
    action_bounds: ClassVar = (None, 0.0)
    baselines: ClassVar = ("idle", "buy")

    def buy(self, time, state):
        return [jnp.where(time < 0.5, 1.0, 0.0)]


class WrongKey(Seller):
    """Claims that selling evenly is best, and worth 5."""

    def solve(self):
        return 5.0, jnp.zeros(self.steps)

    def best_action(self, row, state):
        return [-10.0]

    def regret(self, row, state, action):
        return 1e-3 * (action[0] + 10) ** 2 * self.dt


class TwoVenues(Seller):
    """No answer key, since each venue has a spread."""

    action_names: ClassVar = ("lit", "dark")
    action_scale: ClassVar = 5.0
    baselines: ClassVar = ("idle", "even", "all_lit")

    def step(self, time, state, action, shock):
        after, reward = super().step(time, state, action.sum(keepdims=True), shock)
        fees = jnp.array([0.02, 0.01]) * jnp.abs(action) + jnp.array([1e-3, 4e-3]) * action**2
        return after, reward - fees.sum() * self.dt

    def even(self, time, state):
        return [-5.0, -5.0]

    def all_lit(self, time, state):
        return [-10.0, 0.0]


class FrozenNorm(nn.Module):
    outputs: int

    def layer(self, hidden):
        return nn.BatchNorm(use_running_average=True)(hidden)

    @nn.compact
    def __call__(self, inputs):
        return nn.Dense(self.outputs)(self.layer(nn.Dense(4)(inputs)))


class LiveNorm(FrozenNorm):
    def layer(self, hidden):
        return nn.BatchNorm(use_running_average=False)(hidden)


class Dropping(FrozenNorm):
    def layer(self, hidden):
        return nn.Dropout(0.1, deterministic=False)(hidden)
