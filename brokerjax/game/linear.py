"""Linear rules without matrix products, which a GPU may round to three digits."""

from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike


def feedback(gains: Iterable[jax.Array], x: Iterable[jax.Array]) -> jax.Array:
    """gains·x, over the first axis of both."""
    return sum((gain * variable for gain, variable in zip(gains, x, strict=True)), jnp.zeros(()))


def linear_action(rule: jax.Array | np.ndarray, x: jax.Array) -> jax.Array:
    """[..., actions], for a `rule` of [..., actions, variables + 1] and `x` of [variables, ...]."""
    *gains, offset = jnp.moveaxis(rule, -1, 0)
    return feedback(gains, x[..., None]) + offset


def rule_of_gains(gains: ArrayLike) -> np.ndarray:
    """The rule of one action with no offset, from gains of shape [steps, variables]."""
    return np.pad(np.asarray(gains), [(0, 0), (0, 1)])[:, None]
