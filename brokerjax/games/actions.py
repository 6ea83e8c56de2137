"""The limits and the size of a game's actions, which lie on the last axis."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.games.base import Game


class Bounds(NamedTuple):
    """One entry for each action. An open side is infinite."""

    low: Any
    high: Any


def bounds_of(game: Game, xp: Any = jnp) -> Bounds | None:
    """`xp` is NumPy for a game that is not being traced."""
    if (given := game.action_bounds) is None:
        return None

    def side(value: Any, open_end: float) -> Any:
        entries = value if isinstance(value, list | tuple) else [value]
        entries = [open_end if entry is None else entry for entry in entries]
        return xp.broadcast_to(xp.asarray(entries, float).ravel(), (len(game.action_names),))

    return Bounds(side(given[0], -xp.inf), side(given[1], xp.inf))


def clip(action: jax.Array, bounds: Bounds | None) -> jax.Array:
    # Not `jnp.clip`: a CPU's fused minimum may turn NaN into the bound, and so hide a divergence.
    if bounds is None:
        return action
    low, high = bounds
    return jnp.where(action < low, low, jnp.where(action > high, high, action))


def is_at_bound(action: Any, bounds: Bounds | None) -> Any:
    if bounds is None:
        return jnp.zeros(action.shape, bool)
    return (action <= bounds.low) | (action >= bounds.high)


def as_users_see(actions: Any) -> Any:
    """A game with one action has no axis for it."""
    return actions[..., 0] if actions.shape[-1] == 1 else actions
