"""A controller for cost regimes: the best response to whichever cost her last fill showed."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.game.observation import by_name
from brokerjax.rollout.policy import LinearPolicy


class Switching(struct.PyTreeNode):
    cheap: LinearPolicy
    dear: LinearPolicy
    usual_cost: float
    observation_names: ClassVar[tuple[str, ...]] = (
        *LinearPolicy.observation_names,
        "last_action",
        "last_premium",
    )

    def initial_carry(self, paths: int) -> tuple[()]:
        return ()

    def act(self, carry: Any, observation: jax.Array) -> tuple[Any, jax.Array]:
        seen = by_name(self.observation_names, observation, False)
        was_dear = jnp.abs(seen["last_premium"]) > self.usual_cost * jnp.abs(seen["last_action"])
        state = observation[..., : len(LinearPolicy.observation_names)]
        return carry, jnp.where(was_dear, self.dear.act((), state)[1], self.cheap.act((), state)[1])
