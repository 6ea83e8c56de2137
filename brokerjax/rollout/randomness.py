"""Where random numbers come from. Streams never overlap, whatever their seeds."""

from enum import IntEnum

import jax
import jax.numpy as jnp

from brokerjax.game.dynamics import SHOCK_NAMES, shock_count
from brokerjax.game.parameters import GameParameters


class Stream(IntEnum):
    INITIALISATION = 0
    TRAINING = 1
    VALIDATION = 2
    TEST = 3
    DIAGNOSIS = 4
    LOG = 5


def stream_key(stream: Stream, seed: jax.Array | int) -> jax.Array:
    # The generator is named so that a caller's JAX settings cannot change the paths.
    root = jax.random.key(jnp.uint32(stream), impl="threefry2x32")
    return jax.random.fold_in(root, seed)


def draw_shocks(
    key: jax.Array, path_numbers: jax.Array, steps: int, count: int = len(SHOCK_NAMES)
) -> jax.Array:
    """Standard normals, [steps, count, paths]. A path's depend on its number, not its batch."""

    def one_path(number: jax.Array) -> jax.Array:
        # Drawn as one vector: with a short last axis, a CPU takes twice as long.
        return jax.random.normal(jax.random.fold_in(key, number), (steps * count,))

    shocks = jax.vmap(one_path, out_axes=-1)(path_numbers).reshape(steps, count, -1)
    return jax.lax.optimization_barrier(shocks)  # or XLA works them out again for each reader


def market_shocks(parameters: GameParameters, key: jax.Array, numbers: jax.Array) -> jax.Array:
    """Pieces draw from a key of their own, so that adding one leaves the paths as they were."""
    shocks = draw_shocks(key, numbers, parameters.steps)
    if extra := shock_count(parameters) - len(SHOCK_NAMES):
        own_key = jax.random.fold_in(key, 2**32 - 1)  # no path has this number
        return jnp.hstack([shocks, draw_shocks(own_key, numbers, parameters.steps, extra)])
    return shocks
