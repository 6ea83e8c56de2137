"""Storing pytrees as named NumPy arrays: policies, and checkpoints of full states. No pickles."""

import re
import shutil
import tempfile
import zipfile
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from brokerjax.errors import InputError
from brokerjax.pytrees import stack, take
from brokerjax.settings import PyTree
from brokerjax.store.files import appearing_whole, check_version
from brokerjax.store.migrations import FORMAT_VERSION, migrate_arrays

Arrays = dict[str, np.ndarray]
Tree = TypeVar("Tree")
_STATE, _ORBAX_MARK = "state.npz", "_CHECKPOINT_METADATA"
_UNREADABLE = (OSError, ValueError, EOFError, zipfile.BadZipFile)


def _name(path: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def named_arrays(tree: PyTree) -> Arrays:
    return {_name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(tree)}


def fill(template: Tree, arrays: Arrays, source: Path) -> Tree:
    """`template` with every leaf replaced by the stored array of its name."""

    def stored(path: jax.tree_util.KeyPath, leaf: PyTree) -> np.ndarray:
        array = arrays.get(_name(path))
        if array is None or array.shape != np.shape(leaf):
            raise InputError(f"{source} does not fit its config.json, at {_name(path)}.")
        return array

    return jax.tree.map_with_path(stored, template)


def _write(path: Path, arrays: Arrays) -> None:
    with appearing_whole(path) as stream:
        np.savez(stream, allow_pickle=False, format_version=FORMAT_VERSION, **arrays)


def write_policy(path: Path, policy: PyTree) -> None:
    _write(path, named_arrays(policy))


def _read(path: Path) -> Arrays:
    with np.load(path, allow_pickle=False) as archive:
        return dict(archive)


def policy_arrays(path: Path) -> Arrays:
    try:
        arrays = _read(path)
    except _UNREADABLE as error:
        raise InputError(
            f"Cannot read the policy {path}: {error}. Run the command that trained it again, "
            "which restores it from the checkpoint."
        ) from None
    check_version(arrays.get("format_version"), path)
    return migrate_arrays(arrays, int(arrays["format_version"]))


def read_policy(path: Path, template: Tree) -> Tree:
    return fill(template, policy_arrays(path), path)


def _numbered(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*/") if re.fullmatch("[1-9][0-9]*", path.name)]


def _checkpoints(folder: Path) -> list[Path]:
    """Oldest first. Each is renamed to its bare number once it is whole."""
    ours = (p for p in _numbered(folder) if (p / _STATE).exists() or (p / _ORBAX_MARK).exists())
    return sorted(ours, key=lambda path: int(path.name))


def write_checkpoint(folder: Path, states: dict[int, Arrays]) -> None:
    """Store every seed's state. The previous checkpoint goes only once this one is whole."""
    earlier = _checkpoints(folder)
    number = next(
        n
        for n in count(int(earlier[-1].name) + 1 if earlier else 1)
        if not (folder / str(n)).exists()
    )
    unfinished = folder / f"{number}.tmp"
    # One array for each name: a file for each seed's every array would take seconds.
    stacked = {f"state.{name}": array for name, array in stack(list(states.values())).items()}
    _write(unfinished / _STATE, {"seeds": np.array(list(states)), **stacked})
    unfinished.rename(folder / str(number))
    for path in earlier:
        if (path / _ORBAX_MARK).exists():
            shutil.rmtree(path)
        else:
            (path / _STATE).unlink()
    for path in _numbered(folder):  # a kill may have left one that was emptied earlier
        with suppress(OSError):  # it holds the new state, or files of the user's
            path.rmdir()


def _read_format_1(path: Path) -> dict[int, Arrays]:
    """An Orbax checkpoint, with a vector for each dtype and a layout in its metadata."""
    import orbax.checkpoint as ocp  # takes a second

    reader: Any = ocp.Checkpointer(ocp.StandardCheckpointHandler())
    with tempfile.TemporaryDirectory() as scratch:  # Orbax takes brackets in a path for a pattern
        copy = shutil.copytree(path, Path(scratch, path.name))
        metadata = reader.metadata(copy)
        template = {k: np.empty(v.shape, v.dtype) for k, v in metadata.item_metadata.items()}
        vectors = reader.restore(copy, template)
    states: dict[int, Arrays] = {}
    for key, dtype, shape in metadata.custom_metadata["layout"]:
        seed, _, name = key.partition("/")
        head, vectors[dtype] = np.split(vectors[dtype], [int(np.prod(shape))])
        states.setdefault(int(seed), {})[name] = head.reshape(shape)
    return {seed: migrate_arrays(state, 1) for seed, state in states.items()}


def read_checkpoint(folder: Path) -> dict[int, Arrays]:
    """Each seed's latest state on the host, whatever device wrote it."""
    if not (stored := _checkpoints(folder)):
        return {}
    path = stored[-1]
    try:
        if not (path / _STATE).exists():
            return _read_format_1(path)
        arrays = _read(path / _STATE)
    except Exception as error:  # Orbax has no error class of its own
        raise InputError(
            f"The checkpoint {path} is damaged ({type(error).__name__}). Restore it from a "
            "backup, or delete it to train the unfinished seeds from their start."
        ) from error
    check_version(version := arrays.pop("format_version"), path)
    seeds = arrays.pop("seeds").tolist()
    stacked = {name.removeprefix("state."): array for name, array in arrays.items()}
    stacked = migrate_arrays(stacked, int(version))
    return {seed: take(stacked, (index, ...)) for index, seed in enumerate(seeds)}
