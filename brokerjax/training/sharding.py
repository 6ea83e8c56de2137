"""Mapping a function of one run over many runs on many devices.

A mesh has a row of devices, its *team*, for each share of the runs. Most teams are one device.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from brokerjax.pytrees import stack, take
from brokerjax.teams import BESIDE, TEAM

Tree = TypeVar("Tree")
_BY_RUN, _SHARED = PartitionSpec("runs"), PartitionSpec()


def mesh_for(devices: Sequence[Any], runs: int, team: int = 1) -> Mesh:
    """The fewest teams that finish `runs` as soon as all of them would."""
    runs_each = -(-runs // (len(devices) // team))
    teams = -(-runs // runs_each)
    return Mesh(np.array(devices[: teams * team]).reshape(teams, team), ("runs", TEAM))


def place(mesh: Mesh, trees: Sequence[Tree]) -> Tree:
    """Stack one tree a run across the mesh, repeating the last to even out the shares."""
    padded = [*trees, *[trees[-1]] * (-len(trees) % mesh.shape["runs"])]
    return jax.device_put(stack(padded), NamedSharding(mesh, _BY_RUN))


def with_empty_leaves_placed(mesh: Mesh, tree: Tree) -> Tree:
    """XLA returns an empty array unsharded, and would then refuse it as an argument."""
    by_run = NamedSharding(mesh, _BY_RUN)
    return jax.tree.map(lambda leaf: leaf if leaf.size else jax.device_put(leaf, by_run), tree)


def as_placed(mesh: Mesh, shapes: Tree, copies: int | None = None) -> Tree:
    """Stand-ins for stacked arrays, by which a program can be compiled before they exist.

    `shapes` are stacked already, or are of one run of which there will be `copies`.
    """
    stacked = () if copies is None else (copies + -copies % mesh.shape["runs"],)
    return _stand_ins(shapes, stacked, NamedSharding(mesh, _BY_RUN))


def as_shared(mesh: Mesh, shapes: Tree) -> Tree:
    return _stand_ins(shapes, (), NamedSharding(mesh, _SHARED))


def _stand_ins(shapes: Tree, stacked: tuple[int, ...], sharding: NamedSharding) -> Tree:
    return jax.tree.map(
        lambda s: jax.ShapeDtypeStruct((*stacked, *s.shape), s.dtype, sharding=sharding), shapes
    )


def share(mesh: Mesh, tree: Tree) -> Tree:
    """One copy on each device, for all its runs."""
    return jax.device_put(tree, NamedSharding(mesh, _SHARED))


def over_runs(
    function: Callable[..., Any],
    mesh: Mesh,
    per_run: int,
    shared: int = 0,
    joined: bool = False,
    in_turn: bool = False,
) -> Any:
    """`function`, whose first `per_run` arguments differ by run and the rest do not.

    A device takes its runs side by side, or `in_turn`. The members of a team return the same
    result, or parts of one that are to be `joined`.
    """

    def batched(*arguments: Any) -> Any:
        own, common = arguments[:per_run], arguments[per_run:]

        def one_run(own: Any) -> Any:
            return function(*own, *common)

        if len(jax.tree.leaves(own)[0]) == 1:  # traced and compiled sooner without `vmap`
            return jax.tree.map(lambda leaf: jnp.expand_dims(leaf, 0), one_run(take(own, 0)))
        return jax.lax.map(one_run, own) if in_turn else jax.vmap(one_run, axis_name=BESIDE)(own)

    specs = (_BY_RUN,) * per_run + (_SHARED,) * shared
    results = PartitionSpec("runs", TEAM) if joined else _BY_RUN
    return jax.shard_map(batched, mesh=mesh, in_specs=specs, out_specs=results, check_vma=False)
