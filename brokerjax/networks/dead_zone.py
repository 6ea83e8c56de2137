"""A distribution that can play exactly zero, as the best policy does wherever a spread is paid."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import erfc

from brokerjax.game.actions import shrunk
from brokerjax.networks.actor import Heads, Proposal
from brokerjax.networks.distributions import Gaussian, normal

# In typical actions. A wider zone could swallow all the noise, and then nothing would be learnt.
_FIRST_WIDTH, _WIDEST = 0.02, 1.0
_RAREST = 1e-18  # a chance whose square, which its gradient needs, float32 still holds


class Censored(NamedTuple):
    """A normal law, moved toward zero by `width`. All that would pass zero stays there."""

    centre: jax.Array
    std: jax.Array
    width: jax.Array

    def log_prob(self, action: jax.Array) -> jax.Array:
        drawn, away = action + jnp.sign(action) * self.width, jnp.abs(self.centre)
        moving = jax.scipy.stats.norm.logpdf(drawn, self.centre, self.std)
        near, far = (erfc((away - side * self.width) / (2**0.5 * self.std)) / 2 for side in (1, -1))
        resting = jnp.log(jnp.maximum(near - far, _RAREST))
        return jnp.where(action == 0, resting, moving).sum(-1)

    def entropy(self) -> jax.Array:
        """Before it is moved."""
        return normal(self.centre, self.std).entropy()


class DeadZone(Gaussian):
    """A `shape` network sets the width. It knows no game, and can shrink to nothing.

    Noise comes before the zone, so that exploring need not pay the spread either.
    """

    def heads(self, actions: int) -> Heads:
        return Heads(shapes=actions)

    def _width(self, proposal: Proposal) -> jax.Array:
        first = math.log(_FIRST_WIDTH / (_WIDEST - _FIRST_WIDTH))
        return _WIDEST * proposal.space.typical * jax.nn.sigmoid(proposal.shape + first)

    def choose(self, proposal: Proposal, noise: jax.Array | None = None) -> jax.Array:
        return shrunk(super().choose(proposal, noise), self._width(proposal))

    def law(self, proposal: Proposal) -> Censored:
        return Censored(proposal.centre, self.std(proposal), self._width(proposal))

    def log_prob_drawn(self, proposal: Proposal, noise: jax.Array) -> jax.Array:
        return self.law(proposal).log_prob(self.choose(proposal, noise))
