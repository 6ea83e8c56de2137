"""Where random numbers come from. Streams never overlap, whatever their seeds."""

from enum import IntEnum

import jax

from brokerjax.game.dynamics import SHOCK_NAMES


class Stream(IntEnum):
    INITIALISATION = 0
    TRAINING = 1
    VALIDATION = 2
    TEST = 3
    DIAGNOSIS = 4
    LOG = 5


def stream_key(stream: Stream, seed: jax.Array | int) -> jax.Array:
    # The generator is named so that a caller's JAX settings cannot change the paths.
    root = jax.random.key(int(stream), impl="threefry2x32")
    return jax.random.fold_in(root, seed)


def draw_shocks(key: jax.Array, path_numbers: jax.Array, steps: int) -> jax.Array:
    """Market shocks, [steps, 3, paths]. A path's shocks depend on its number, not its batch."""

    def one_path(number: jax.Array) -> jax.Array:
        return jax.random.normal(jax.random.fold_in(key, number), (steps, len(SHOCK_NAMES)))

    return jax.vmap(one_path, out_axes=-1)(path_numbers)
