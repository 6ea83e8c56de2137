"""Mapping a function of one item, such as a run, over many items on many devices."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from brokerjax.pytrees import stack, take
from brokerjax.settings import PyTree

Tree = TypeVar("Tree")
_BY_ITEM, _SHARED = PartitionSpec("items"), PartitionSpec()


class Spread(NamedTuple):
    """A function's first `stacked` arguments have a row for each item, and the rest are shared."""

    mesh: Mesh
    stacked: int = 1
    in_turn: bool = False  # whether a device takes its items one by one, not side by side

    @classmethod
    def over(cls, devices: Sequence[PyTree], items: int) -> "Spread":
        """On the fewest devices that finish the `items` as soon as all of them would."""
        items_each = -(-items // len(devices))
        return cls(Mesh(np.array(devices[: -(-items // items_each)]), ("items",)))

    @property
    def is_cpu(self) -> bool:
        return bool(self.mesh.devices.flat[0].platform == "cpu")

    def __repr__(self) -> str:
        return repr((self.mesh.devices.shape, self.mesh.devices.flat[0].device_kind, *self[1:]))

    def place(self, trees: Sequence[Tree], width: int = 0) -> Tree:
        """Stack one tree an item. The last is repeated up to `width`, and to even the shares."""
        width = max(width, len(trees))
        padded = [*trees, *[trees[-1]] * (width + -width % self.mesh.size - len(trees))]
        return jax.device_put(stack(padded), NamedSharding(self.mesh, _BY_ITEM))

    def shapes(self, tree: Tree, width: int) -> Tree:
        """Of what `place` would make of `width` such trees."""
        rows, types = width + -width % self.mesh.size, jax.tree.map(jax.typeof, tree)
        return jax.tree.map(lambda t: jax.ShapeDtypeStruct((rows, *t.shape), t.dtype), types)

    def share(self, tree: Tree) -> Tree:
        """One copy on each device, for all its items."""
        return jax.device_put(tree, NamedSharding(self.mesh, _SHARED))

    def _specs(self, arguments: Sequence[PyTree]) -> tuple[PartitionSpec, ...]:
        return (_BY_ITEM,) * self.stacked + (_SHARED,) * (len(arguments) - self.stacked)

    def stand_ins(self, arguments: tuple[PyTree, ...]) -> PyTree:
        """The arguments' shapes and places, by which a program is compiled before they exist."""

        def placed(spec: PartitionSpec, tree: PyTree) -> PyTree:
            where, types = NamedSharding(self.mesh, spec), jax.tree.map(jax.typeof, tree)
            return jax.tree.map(
                lambda t: jax.ShapeDtypeStruct(t.shape, t.dtype, sharding=where), types
            )

        return tuple(map(placed, self._specs(arguments), arguments))

    def mapped(self, function: Callable[..., Tree]) -> Callable[..., Tree]:
        def on_one_device(*arguments: PyTree) -> Tree:
            items, shared = arguments[: self.stacked], arguments[self.stacked :]
            return map_rows(lambda item: function(*item, *shared), items, self.in_turn)

        def on_all(*arguments: PyTree) -> Tree:
            specs = self._specs(arguments)
            return jax.shard_map(
                on_one_device, mesh=self.mesh, in_specs=specs, out_specs=_BY_ITEM, check_vma=False
            )(*arguments)

        return on_all


def map_rows(function: Callable[[PyTree], Tree], rows: PyTree, in_turn: bool = False) -> Tree:
    if len(jax.tree.leaves(rows)[0]) == 1:  # traced and compiled sooner without `vmap`
        return jax.tree.map(lambda leaf: jax.numpy.expand_dims(leaf, 0), function(take(rows, 0)))
    return jax.lax.map(function, rows) if in_turn else jax.vmap(function)(rows)
