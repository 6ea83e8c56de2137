"""Helpers for pytrees, and the bridge that lets config sections cross into compiled code."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from brokerjax.settings import PyTree, Record, Traced, on_new_traced_section, traced_sections

Tree = TypeVar("Tree")


def _holds_float(annotation: object) -> bool:
    return annotation is float or any(_holds_float(part) for part in get_args(annotation))


def _register(section: type[Traced]) -> None:
    traced = tuple(k for k, field in section.model_fields.items() if _holds_float(field.annotation))
    static = tuple(name for name in section.model_fields if name not in traced)

    def flatten(settings: Traced) -> PyTree:
        leaves = [(jax.tree_util.GetAttrKey(name), getattr(settings, name)) for name in traced]
        return leaves, tuple(getattr(settings, name) for name in static)

    def unflatten(fixed: tuple[Hashable, ...], leaves: PyTree) -> Traced:
        values: Record = dict(zip(static + traced, (*fixed, *leaves), strict=True))
        return section.model_construct(**values)

    jax.tree_util.register_pytree_with_keys(section, flatten, unflatten)


for _section in traced_sections:
    _register(_section)
on_new_traced_section.append(_register)


def static_part(tree: PyTree) -> Hashable:
    """Equal for trees that can share a compilation. Whether a traced key is null counts."""
    return jax.tree.structure(tree)


def shapes_of(tree: PyTree) -> Hashable:
    """Equal for trees that can be stacked."""
    return static_part(tree), *map(np.shape, jax.tree.leaves(tree))


def as_float32(tree: Tree) -> Tree:
    """Host copies of the leaves, in the simulator's precision."""
    return jax.tree.map(lambda leaf: np.asarray(leaf, np.float32), tree)


def stack(trees: Sequence[Tree]) -> Tree:
    """Join trees of one structure along a new first axis, on the host."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def take(tree: Tree, index: object) -> Tree:
    """Index the first axis of every leaf."""
    return jax.tree.map(lambda leaf: leaf[index], tree)


def select(condition: jax.Array, chosen: Tree, otherwise: Tree) -> Tree:
    """`chosen` where the scalar `condition` holds, else `otherwise`."""
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), chosen, otherwise)


def all_finite(tree: PyTree) -> jax.Array:
    """Whether no leaf holds a NaN or an infinity."""
    return jnp.isfinite(ravel_pytree(tree)[0]).all()


def by_path_vector(like: Tree) -> tuple[Callable[[Tree], jax.Array], Callable[[jax.Array], Tree]]:
    """From trees whose leaves have paths on their last axis to [size, paths], and back."""
    unravel = ravel_pytree(take(like, (..., 0)))[1]
    ravel = jax.vmap(lambda tree: ravel_pytree(tree)[0], in_axes=-1, out_axes=-1)
    return ravel, jax.vmap(unravel, in_axes=-1, out_axes=-1)


def row_of(tables: Tree, number: jax.Array | int) -> Tree:
    """Like `take`, for tables that may be NumPy's while the number is traced."""
    return jax.tree.map(lambda table: jnp.asarray(table)[number], tables)
