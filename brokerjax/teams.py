"""Teams: CPU cores that work on the same run, where runs are too few to keep them all busy."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

TEAM = "team"  # the mesh axis of the devices in one
BESIDE = "beside"  # the axis of runs that one device takes side by side
Tree = TypeVar("Tree")


def is_alone() -> bool:
    try:
        jax.lax.axis_size(BESIDE)
    except NameError:
        return True
    return False


def team_size() -> int:
    return int(jax.sharding.get_abstract_mesh().shape.get(TEAM, 1))


def place_in_team() -> jax.Array | int:
    return jax.lax.axis_index(TEAM) if team_size() > 1 else 0


def team_mean(tree: Tree) -> Tree:
    if team_size() == 1:
        return tree
    vector, unravel = ravel_pytree(tree)  # one exchange, not one a layer
    mean: Tree = unravel(jax.lax.pmean(vector, TEAM))
    return mean


def map_in_team(function: Callable[[Any], Tree], rows: Any) -> Tree:
    """`jax.lax.map`, with the rows dealt out to the members. Each gets all the results."""
    count, team = len(jax.tree.leaves(rows)[0]), team_size()
    dealt = jnp.minimum(place_in_team() + jnp.arange(0, count, team), count - 1)
    found: Tree = jax.lax.map(function, jax.tree.map(lambda leaf: jnp.asarray(leaf)[dealt], rows))
    if team == 1:
        return found
    gathered: Tree = jax.lax.all_gather(found, TEAM, axis=1)
    return jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2)[:count], gathered)
