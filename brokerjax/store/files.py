"""Writing files so that a crash leaves the old version or the new one, never a mixture."""

import errno
import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from brokerjax.errors import InputError
from brokerjax.settings import Record
from brokerjax.store.migrations import FORMAT_VERSION, migrate_document

CLAIMS_FILE = "claims.json"
LOCK_NAME = ".lock"
PARTIAL_SUFFIX = ".partial"


@contextmanager
def appearing_whole(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    with partial.open("wb") as stream:
        yield stream
        stream.flush()
        os.fsync(stream.fileno())
    partial.replace(path)


def write_atomically(path: Path, content: bytes) -> None:
    with appearing_whole(path) as stream:
        stream.write(content)


def refuse_existing_file(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} already exists. Delete it or choose another --out.")


def plain(value: Any) -> Any:
    """`value` in Python's own types, with None for what JSON cannot hold."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(document: object, indent: int | None = 1) -> str:
    return json.dumps(plain(document), indent=indent, allow_nan=False) + "\n"


def write_document(path: Path, document: Record) -> None:
    write_atomically(path, to_json({"format_version": FORMAT_VERSION, **document}).encode())


def check_version(version: object, path: Path) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} has format version {version}, and this brokerjax reads up to "
            f"{FORMAT_VERSION}. If a later release wrote it, upgrade brokerjax."
        )


def read_document(path: Path, *needed: str) -> Record:
    """In today's format, with at least the `needed` keys."""
    try:
        document: Record = json.loads(path.read_bytes())
        check_version(version := document["format_version"], path)
        migrate_document(path.name, document, version)
        if missing := set(needed) - document.keys():
            raise KeyError(min(missing))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"Cannot read {path} as a brokerjax file: {cause}.") from None
    document["format_version"] = FORMAT_VERSION
    return document if version == FORMAT_VERSION else plain(document)


def refuse_foreign_folder(folder: Path, marker: str) -> None:
    """Refuse a folder that has content but not the `marker` file that would make it ours."""
    if not folder.exists() or (folder / marker).exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Choose a folder for --out.")
    ours = (LOCK_NAME, marker + PARTIAL_SUFFIX)
    if any(entry.name not in ours for entry in folder.iterdir()):
        raise InputError(f"{folder} already holds other files. Choose another --out.")


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Create `folder` and keep other processes out. The lock dies with its process."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = FileLock(folder / LOCK_NAME, fallback_to_soft=False).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another process is working in {folder}. Wait for it or choose another --out."
        ) from None
    except OSError as error:
        if error.errno in (errno.ENOSYS, errno.ENOLCK):
            raise InputError(
                f"{folder} is on a disk without flock. Choose another --out."
            ) from None
        if error.errno in (errno.EMFILE, errno.ENFILE):  # no other folder would help
            raise
        raise InputError(f"Cannot write to {folder}: {error}. Choose another --out.") from None
    with held:
        yield
