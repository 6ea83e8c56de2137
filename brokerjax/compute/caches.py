"""The folders of traces, compiled programs and answers. Damage to any costs only time."""

import atexit
import hashlib
import os
import re
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

MAX_BYTES = 2**28  # in each folder
_ENTRY = re.compile(r"[0-9a-f]{64}")
_COMPILED = re.compile(r".*-[0-9a-f]{64}-cache")
_SEAL = ".crc32"


def default_folder(name: str) -> Path:
    return platformdirs.user_cache_path("brokerjax") / name


def _entries(folder: Path, names: re.Pattern[str]) -> list[Path]:
    """The newest entries that fit. The others are deleted."""
    ours = (path for path in folder.iterdir() if names.fullmatch(path.name))
    kept, size = [], 0
    for path in sorted(ours, key=lambda path: -path.stat().st_mtime):
        size += path.stat().st_size
        if size <= MAX_BYTES:
            kept.append(path)
        else:
            _delete(path)
    return kept


def _delete(path: Path) -> None:
    path.unlink(missing_ok=True)
    path.with_suffix(_SEAL).unlink(missing_ok=True)


def _signature(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


def read_entry(path: Path) -> bytes | None:
    """None if it is missing, or is not what was written under that name."""
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:32] == _signature(path, stored[32:]):
            path.touch()
            return stored[32:]
    return None


def write_entry(path: Path, content: bytes) -> None:
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_signature(path, content) + content)
        _entries(path.parent, _ENTRY)


def check_compiled(folder: Path) -> None:
    """Note a checksum for each new entry of JAX's cache, and delete any that has since changed.

    JAX has no checksum of its own when it compresses with Zstandard, and replaces no entry.
    """
    with suppress(OSError):
        for path in _entries(folder, _COMPILED):
            checksum, seal = str(zlib.crc32(path.read_bytes())).encode(), path.with_suffix(_SEAL)
            if not seal.exists():
                seal.write_bytes(checksum)
            elif seal.read_bytes() != checksum:
                _delete(path)


@cache
def look_after_compiled() -> None:
    """Check JAX's cache now and on exit, if it is the one that the command line set up."""
    if os.environ.get("JAX_COMPILATION_CACHE_DIR") == str(folder := default_folder("compiled")):
        check_compiled(folder)
        atexit.register(check_compiled, folder)
