"""Teams: CPU cores that work on the same run, where runs are too few to keep them all busy."""

from typing import TypeVar

import jax
from jax.flatten_util import ravel_pytree

TEAM = "team"  # the mesh axis of the devices in one
Tree = TypeVar("Tree")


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
