"""How an actor spreads its actions, in network units.

`draw` turns standard normal noise into an action, so that twins can share or oppose it.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp


def _distrax() -> Any:
    import distrax  # takes most of a second, and only the tracing of a loss needs it

    return distrax


class Gaussian(NamedTuple):
    centre: jax.Array
    std: jax.Array

    def typical(self) -> jax.Array:
        return self.centre

    def draw(self, noise: jax.Array) -> jax.Array:
        return self.centre + noise * self.std

    def log_prob(self, actions: jax.Array) -> jax.Array:
        return _distrax().Normal(*self).log_prob(actions)

    def entropy(self) -> jax.Array:
        return _distrax().Normal(*self).entropy()

    def kl_divergence(self, other: "Gaussian") -> jax.Array:
        return _distrax().Normal(*self).kl_divergence(_distrax().Normal(*other))


class Squashed(NamedTuple):
    """A Gaussian bent to stay within ±`limit`, as in soft actor-critic."""

    inner: Gaussian
    limit: float | None

    def _squash(self, raw: jax.Array) -> tuple[jax.Array, jax.Array | float]:
        if self.limit is None:
            return raw, 0.0
        share, log_slope = _distrax().Tanh().forward_and_log_det(raw / self.limit)
        return share * self.limit, log_slope

    def typical(self) -> jax.Array:
        return self._squash(self.inner.centre)[0]

    def draw(self, noise: jax.Array) -> jax.Array:
        return self._squash(self.inner.draw(noise))[0]

    def log_prob_of_draw(self, noise: jax.Array) -> jax.Array:
        """Taken from the noise, since inverting tanh gives NaN at the limit."""
        raw = self.inner.draw(noise)
        return self.inner.log_prob(raw) - self._squash(raw)[1]


class Softmax(NamedTuple):
    """A choice among evenly spaced `speeds`."""

    speeds: jax.Array
    logits: jax.Array

    def _choice(self) -> Any:
        return _distrax().Categorical(self.logits)

    def typical(self) -> jax.Array:
        return (self._choice().probs * self.speeds).sum(-1)

    def draw(self, noise: jax.Array) -> jax.Array:
        below = self._choice().probs.cumsum(-1)[..., :-1]
        return self.speeds[(below < jax.scipy.special.ndtr(noise)[..., None]).sum(-1)]

    def log_prob(self, actions: jax.Array) -> jax.Array:
        return self._choice().log_prob(jnp.abs(actions[..., None] - self.speeds).argmin(-1))

    def entropy(self) -> jax.Array:
        return self._choice().entropy()

    def kl_divergence(self, other: "Softmax") -> jax.Array:
        return self._choice().kl_divergence(other._choice())
