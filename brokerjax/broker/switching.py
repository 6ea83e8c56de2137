"""A controller for cost regimes: the best response to whichever cost her last fill showed."""

from typing import Self

import jax
import jax.numpy as jnp

from brokerjax.game.actions import Bounds, clip
from brokerjax.rollout.policy import LinearPolicy, Policy
from brokerjax.settings import PyTree

FILL_NAMES = ("last_action", "last_premium")


class Switching(Policy):
    cheap: LinearPolicy
    dear: LinearPolicy
    usual_cost: float

    @property
    def observation_names(self) -> tuple[str, ...]:
        return (*self.cheap.observation_names, *FILL_NAMES)

    def propose_action(self, carry: PyTree, observation: jax.Array) -> tuple[PyTree, jax.Array]:
        seen = self.columns(observation)
        was_dear = jnp.abs(seen["last_premium"]) > self.usual_cost * jnp.abs(seen["last_action"])
        action = jnp.where(was_dear[:, None], self.dear.action(seen), self.cheap.action(seen))
        return carry, action

    def act(self, carry: PyTree, observation: jax.Array) -> tuple[PyTree, jax.Array]:
        return carry, clip(self.propose_action(carry, observation)[1], self.cheap.bounds)

    def within(self, bounds: Bounds | None) -> Self:
        return self.replace(cheap=self.cheap.within(bounds), dear=self.dear.within(bounds))
