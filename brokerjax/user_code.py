"""A user's own code: finding it by name, telling its versions apart, and whether they named it.

A run folder may come from anyone. So code that only a stored config names is imported only if
this user has named that very code before.
"""

import ast
import hashlib
import importlib.machinery
import importlib.util
import inspect
import pkgutil
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import platformdirs

from brokerjax.errors import InputError

Digests = dict[str, str | None]  # by reference
_imported: Digests = {}  # by module, as first met
_named: set[str] = set()


def is_in_use() -> bool:
    return bool(_imported)


def resolve(reference: str) -> Any:
    """The object that MODULE:NAME names. The working folder is searched last."""
    if ":" not in reference:
        raise InputError(f"{reference!r} should have the form MODULE:NAME, as in my_agent:Policy.")
    if (here := str(Path.cwd())) not in sys.path:  # an installed command does not look there
        sys.path.append(here)
    if (module := reference.partition(":")[0]) not in sys.modules:
        _imported.pop(module, None)
    if module not in _imported:
        _imported[module] = digest(reference)
    try:
        return pkgutil.resolve_name(reference)
    except Exception as error:
        raise InputError(f"Cannot load {reference}: {error!r}") from error


def find(reference: str) -> Any:
    """Like `resolve`, but a class or a function is called to make the object."""
    found = resolve(reference)
    # A PyTorch module is both callable and a policy.
    if not callable(found) or (not isinstance(found, type) and hasattr(found, "act")):
        return found
    try:
        return found()
    except Exception as error:
        raise InputError(f"Cannot load {reference}: {error!r}") from error


def _root_of(top: str) -> Path | None:
    """The folder that a top-level module would be imported from. Nothing is run."""
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(top)
        spec = spec or importlib.machinery.PathFinder.find_spec(top, [str(Path.cwd())])
        if spec and (place := next(iter(spec.submodule_search_locations or ()), spec.origin)):
            return Path(place).parent
    return None


def _imports(source: str, package: str) -> Iterator[str]:
    with suppress(SyntaxError, ImportError):  # importing it will say so
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)


def _sources(root: Path, module: str) -> dict[str, str]:
    """The module, and those beside it that it imports. Other installed packages are left out."""
    is_installed, top = root.name.endswith("-packages"), module.partition(".")[0]
    found: dict[str, str] = {}
    waiting = [module]
    while waiting:
        parts = waiting.pop().split(".")
        if parts[0] == "brokerjax" or (is_installed and parts[0] != top):
            continue
        for depth in range(1, len(parts) + 1):
            for file in ("/".join(parts[:depth]) + end for end in (".py", "/__init__.py")):
                if file not in found and (root / file).is_file():
                    found[file] = importlib.util.decode_source((root / file).read_bytes())
                    waiting += _imports(found[file], ".".join(file.split("/")[:-1]))
    return found


def digest(reference: str) -> str | None:
    """Of the source behind a reference, without running it. None if it has none."""
    module = reference.partition(":")[0]
    if module == "__main__":
        script = Path(getattr(sys.modules[module], "__file__", ""))
        root, module = script.parent, script.stem
    elif (found := _root_of(module.partition(".")[0])) is None:
        return None
    else:
        root = found
    sources = sorted(_sources(root, module).items())
    return hashlib.sha256(repr(sources).encode()).hexdigest() if sources else None


def _behaviour(thing: object) -> object:
    """What a class or function of a notebook does, less where it was written."""
    if isinstance(thing, CodeType):
        return thing.co_code, thing.co_names, list(map(_behaviour, thing.co_consts))
    if isinstance(thing, property | classmethod | staticmethod):
        return _behaviour(thing.fget if isinstance(thing, property) else thing.__func__)
    if isinstance(thing, FunctionType) and thing.__module__ == "__main__":
        own = inspect.unwrap(thing)
        return _behaviour(own.__code__), _behaviour(own.__defaults__)
    if isinstance(thing, type):
        owners = [vars(kind) for kind in thing.__mro__ if kind.__module__ == "__main__"]
        parts = [(k, v) for own in owners for k, v in own.items() if k[0] != "_" or k == "__call__"]
        return [(name, _behaviour(part)) for name, part in parts if not isinstance(part, type)]
    if isinstance(thing, tuple):
        return list(map(_behaviour, thing))
    return thing if isinstance(thing, int | float | str) else None


def version(reference: str) -> str | None:
    """Its `digest`, or for what a notebook or a prompt has defined, one of its bytecode."""
    module, _, name = reference.partition(":")
    if (source := digest(reference)) or module != "__main__":
        return source
    found = getattr(sys.modules[module], name, None)
    return hashlib.sha256(repr(_behaviour(found)).encode()).hexdigest()


def _receipt(reference: str, source: str | None) -> Path:
    name = hashlib.sha256(f"{reference} {source}".encode()).hexdigest()
    return platformdirs.user_state_path("brokerjax") / "named" / name


def named_by_user(references: Iterable[str]) -> Digests:
    """Import code that the user has just named, and remember that they did."""
    versions = {reference: digest(reference) for reference in references}
    for reference, source in versions.items():
        resolve(reference)
        if _imported[reference.partition(":")[0]] != source:
            raise InputError(f"{reference} has been edited since Python imported it. Restart.")
        _named.add(reference)
        with suppress(OSError):  # they will then have to name it again
            if source is not None:
                _receipt(reference, source).parent.mkdir(parents=True, exist_ok=True)
                _receipt(reference, source).touch()

    return versions


def was_named(reference: str) -> bool:
    is_running = reference in _named and reference.partition(":")[0] in sys.modules
    return is_running or _receipt(reference, digest(reference)).exists()


def refuse_unnamed(references: Iterable[str], source: Path) -> None:
    """Call before importing code that a stored file names."""
    if unnamed := [reference for reference in references if not was_named(reference)]:
        raise InputError(
            f"{source} would import {unnamed[0]!r}, which you have not named in its present form. "
            f"If you trust that code, say so once: brokerjax trust -- {shlex.join(unnamed)}"
        )


def changed(stored: Mapping[str, str | None], references: Iterable[str]) -> list[str]:
    """Those whose source is no longer the one that `stored` records."""
    return [r for r in references if stored.get(r) is not None and stored[r] != version(r)]
