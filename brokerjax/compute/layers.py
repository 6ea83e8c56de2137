"""A dense layer whose gradients a CPU takes faster than flax's."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp

from brokerjax.compute.devices import on_cpu
from brokerjax.settings import PyTree

# Below these, a transposed copy of the inputs costs more than it saves.
_MANY_ROWS, _WIDE = 1000, 64


def _affine(rows: jax.Array, kernel: jax.Array, bias: jax.Array) -> jax.Array:
    return rows @ kernel + bias


_tall_affine = jax.custom_jvp(_affine)


@_tall_affine.defjvp
def _tall_affine_change(primals: PyTree, changes: PyTree) -> tuple[jax.Array, jax.Array]:
    """Put so that the gradients of kernel and bias are plain products, for the matrix library."""
    (rows, kernel, bias), (of_rows, of_kernel, of_bias) = primals, changes
    columns, ones = jax.lax.optimization_barrier((rows.T, jnp.ones((1, len(rows)), rows.dtype)))
    over_first = partial(jnp.tensordot, axes=(0, 0))
    change = of_rows @ kernel + over_first(columns, of_kernel) + over_first(ones, of_bias[None])
    return _affine(rows, kernel, bias), change


class Dense(nn.Module):
    """It has the parameters of `flax.linen.Dense`, and gives the same results."""

    width: int
    kernel_init: nn.initializers.Initializer

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        kernel = self.param("kernel", self.kernel_init, (inputs.shape[-1], self.width), jnp.float32)
        bias = self.param("bias", nn.initializers.zeros, (self.width,), jnp.float32)
        rows = jax.lax.collapse(inputs, 0, -1)
        is_tall = on_cpu() and len(rows) >= _MANY_ROWS and self.width >= _WIDE
        outputs = (_tall_affine if is_tall else _affine)(rows, kernel, bias)
        return outputs.reshape(*inputs.shape[:-1], self.width)
