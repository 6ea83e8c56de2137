"""Storing pytrees as named arrays: policies with NumPy, full states with Orbax. No pickles."""

import io
import shutil
import zipfile
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from brokerjax.errors import InputError
from brokerjax.runs.files import FORMAT_VERSION, check_version, write_atomically

Arrays = dict[str, np.ndarray]
Tree = TypeVar("Tree")


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def named_arrays(tree: Any) -> Arrays:
    return {_name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(tree)}


def fill(template: Tree, arrays: Arrays, source: Path) -> Tree:
    """`template` with every leaf replaced by the stored array of its name."""

    def stored(path: Any, leaf: Any) -> np.ndarray:
        array = arrays.get(_name(path))
        if array is None or array.shape != np.shape(leaf):
            raise InputError(f"{source} does not fit its config.json, at {_name(path)}.")
        return array

    return jax.tree.map_with_path(stored, template)


def write_policy(path: Path, policy: Any) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, format_version=FORMAT_VERSION, **named_arrays(policy))
    write_atomically(path, buffer.getvalue())


def read_policy(path: Path, template: Tree) -> Tree:
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read the policy {path}: {error}") from None
    check_version(arrays.get("format_version"), path)
    return fill(template, arrays, path)


def checkpointer() -> Any:
    import orbax.checkpoint as ocp  # takes a second to import, which loading a policy is spared

    return ocp.Checkpointer(ocp.StandardCheckpointHandler())


def _latest(folder: Path) -> int:
    # Orbax writes under a temporary name and renames when done, so a bare number is complete.
    return max((int(entry.name) for entry in folder.glob("*") if entry.name.isdigit()), default=0)


def _pack(arrays: Arrays) -> tuple[Arrays, list[Any]]:
    """One vector for each dtype, and the layout. Orbax spends milliseconds on every array."""
    layout: list[Any] = [
        [name, array.dtype.name, list(array.shape)] for name, array in arrays.items()
    ]
    vectors = {
        dtype: np.concatenate([a.ravel() for a in arrays.values() if a.dtype.name == dtype])
        for dtype in {dtype for _, dtype, _ in layout}
    }
    return vectors, layout


def _unpack(vectors: Arrays, layout: list[Any]) -> Arrays:
    arrays = {}
    for name, dtype, shape in layout:
        head, vectors[dtype] = np.split(vectors[dtype], [int(np.prod(shape))])
        arrays[name] = head.reshape(shape)
    return arrays


def write_checkpoint(folder: Path, states: dict[int, Arrays]) -> None:
    """Store every seed's state. The previous checkpoint goes only once this one is whole."""
    vectors, layout = _pack(
        {f"{seed}/{name}": array for seed in states for name, array in states[seed].items()}
    )
    folder.mkdir(exist_ok=True)
    path = folder.resolve() / str(_latest(folder) + 1)
    try:
        metadata = {"format_version": FORMAT_VERSION, "layout": layout}
        checkpointer().save(path, vectors, custom_metadata=metadata)
    except ValueError as error:  # how TensorStore reports a failed write
        raise OSError(f"Cannot write {path}: {str(error).partition(' [')[0]}") from error
    for entry in folder.iterdir():
        if entry.is_dir() and entry.name != path.name:
            shutil.rmtree(entry)


def read_checkpoint(folder: Path) -> dict[int, Arrays]:
    """Each seed's latest state on the host, whatever device wrote it."""
    if not (number := _latest(folder)):
        return {}
    path, reader = folder.resolve() / str(number), checkpointer()
    try:
        metadata = reader.metadata(path)
        template = {k: np.empty(v.shape, v.dtype) for k, v in metadata.item_metadata.items()}
        vectors = reader.restore(path, template)
    except Exception as error:  # Orbax has no error class of its own
        raise InputError(
            f"The checkpoint {path} is damaged ({type(error).__name__}). Restore it from a "
            "backup, or delete it to train the unfinished seeds from their start."
        ) from error
    check_version(metadata.custom_metadata["format_version"], path)
    states: dict[int, Arrays] = {}
    for key, array in _unpack(vectors, metadata.custom_metadata["layout"]).items():
        seed, _, name = key.partition("/")
        states.setdefault(int(seed), {})[name] = array
    return states
