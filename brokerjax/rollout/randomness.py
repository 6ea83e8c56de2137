"""Where random numbers come from. Streams never overlap, whatever their seeds."""

from enum import IntEnum

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from brokerjax.game.dynamics import Dynamics


class Stream(IntEnum):
    INITIALISATION = 0
    TRAINING = 1
    VALIDATION = 2
    TEST = 3
    DIAGNOSIS = 4
    LOG = 5
    PILOT = 6
    ANSWER = 7


def stream_key(stream: ArrayLike, seed: ArrayLike) -> jax.Array:
    # The generator is named so that a caller's JAX settings cannot change the paths.
    root = jax.random.key(jnp.uint32(stream), impl="threefry2x32")
    return jax.random.fold_in(root, seed)


def draw_shocks(key: jax.Array, path_numbers: jax.Array, steps: int, count: int) -> jax.Array:
    """Standard normals, [steps, count, paths]. A path's depend on its number, not its batch."""

    def one_path(number: jax.Array) -> jax.Array:
        # Drawn as one vector: with a short last axis, a CPU takes twice as long.
        return jax.random.normal(jax.random.fold_in(key, number), (steps * count,))

    shocks = jax.vmap(one_path, out_axes=-1)(path_numbers).reshape(steps, count, len(path_numbers))
    return jax.lax.optimization_barrier(shocks)  # or XLA works them out again for each reader


def game_shocks(dynamics: Dynamics, key: jax.Array, numbers: jax.Array) -> jax.Array:
    (first, *others), steps = dynamics.shock_groups, dynamics.game.steps
    groups = [draw_shocks(key, numbers, steps, first)]
    for index, count in enumerate(others):
        own_key = jax.random.fold_in(key, 2**32 - 1 - index)  # no path has this number
        groups.append(draw_shocks(own_key, numbers, steps, count))
    return jnp.hstack(groups)
