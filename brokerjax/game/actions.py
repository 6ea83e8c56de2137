"""The limits and the size of a game's actions, which lie on the last axis."""

from types import ModuleType
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.game.base import Game

Array = TypeVar("Array", jax.Array, np.ndarray)


class Bounds(NamedTuple):
    """One entry for each action. An open side is infinite."""

    low: jax.Array | np.ndarray
    high: jax.Array | np.ndarray


def bounds_of(game: Game, xp: ModuleType = jnp) -> Bounds | None:
    """`xp` is NumPy for a game that is not being traced."""
    if (given := game.action_bounds) is None:
        return None

    def side(value: object, open_end: float) -> jax.Array:
        entries = value if isinstance(value, list | tuple) else [value]
        entries = [open_end if entry is None else entry for entry in entries]
        return xp.broadcast_to(xp.asarray(entries, float).ravel(), (len(game.action_names),))

    return Bounds(side(given[0], -xp.inf), side(given[1], xp.inf))


def action_scales(game: Game) -> np.ndarray:
    return np.broadcast_to(np.asarray(game.action_scale, float), (len(game.action_names),))


def clip(action: jax.Array, bounds: Bounds | None) -> jax.Array:
    # Not `jnp.clip`: a CPU's fused minimum may turn NaN into the bound, and so hide a divergence.
    if bounds is None:
        return action
    low, high = bounds
    return jnp.where(action < low, low, jnp.where(action > high, high, action))


def shrunk(action: jax.Array, by: jax.Array) -> jax.Array:
    """Moved toward zero, and no further."""
    return action - jnp.clip(action, -by, by)


def is_at_bound(action: jax.Array | np.ndarray, bounds: Bounds | None) -> jax.Array:
    if bounds is None:
        return jnp.zeros(action.shape, bool)
    return jnp.asarray((action <= bounds.low) | (action >= bounds.high))


def as_users_see(actions: Array) -> Array:
    """A game with one action has no axis for it."""
    return actions[..., 0] if actions.shape[-1] == 1 else actions
