"""Mapping a function of one run over many runs on many devices."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from brokerjax.pytrees import stack

Tree = TypeVar("Tree")
_BY_RUN, _SHARED = PartitionSpec("runs"), PartitionSpec()


def mesh_for(devices: Sequence[Any], runs: int) -> Mesh:
    """The fewest devices that finish `runs` as soon as all of them would."""
    runs_each = -(-runs // len(devices))
    return Mesh(np.array(devices[: -(-runs // runs_each)]), ("runs",))


def place(mesh: Mesh, trees: Sequence[Tree]) -> Tree:
    """Stack one tree a run across the mesh, repeating the last to even out the shares."""
    padded = [*trees, *[trees[-1]] * (-len(trees) % mesh.size)]
    return jax.device_put(stack(padded), NamedSharding(mesh, _BY_RUN))


def share(mesh: Mesh, tree: Tree) -> Tree:
    """One copy on each device, for all its runs."""
    return jax.device_put(tree, NamedSharding(mesh, _SHARED))


def over_runs(function: Callable[..., Any], mesh: Mesh, per_run: int, shared: int = 0) -> Any:
    """Compile `function`, whose first `per_run` arguments differ by run and the rest do not."""
    batched = jax.vmap(function, in_axes=(0,) * per_run + (None,) * shared)
    specs = (_BY_RUN,) * per_run + (_SHARED,) * shared
    # Runs never communicate, so there is no replication to track.
    return jax.jit(
        jax.shard_map(batched, mesh=mesh, in_specs=specs, out_specs=_BY_RUN, check_vma=False)
    )
