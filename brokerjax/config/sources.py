"""Reading presets, YAML files and `key=value` overrides.

Every source becomes a flat dictionary of dotted keys, so combining sources is a plain update.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.resources import files
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeAlias

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from brokerjax.config.validation import suggestion
from brokerjax.config.yaml_text import refuse_misread_numbers
from brokerjax.errors import InputError
from brokerjax.settings import Record

Flat: TypeAlias = Record  # whose keys are dotted
Source = str | PathLike[str] | Mapping[str, Any]
Override = str | Mapping[str, Any]

MAX_FILE_BYTES = 1_000_000
_UNREADABLE = (OSError, ValueError, yaml.YAMLError, OmegaConfBaseException, RecursionError)


def preset_files() -> dict[str, Path]:
    folder = Path(str(files("brokerjax.configs")))
    return {path.stem: path for path in sorted(folder.glob("*.yaml"), key=lambda path: path.stem)}


def describe_presets() -> dict[str, str]:
    """Each preset's name and the comment that opens its file."""
    return {
        name: path.read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")
        for name, path in preset_files().items()
    }


def _plain(value: object) -> object:
    """NumPy's values, paths, ranges and other libraries' lists as Python's own."""
    if isinstance(value, PathLike):
        return fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        if len(value) > MAX_FILE_BYTES:
            raise InputError(f"A list of {len(value):,} values is too long for a config.")
        return [_plain(item) for item in value]
    return value


def flatten(nested: Mapping[Any, Any], prefix: str = "") -> Flat:
    flat: Flat = {}
    for key, value in nested.items():
        name = f"{prefix}{key}"
        entries = (
            flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: _plain(value)}
        )
        if twice := flat.keys() & entries.keys():
            raise InputError(f"{twice.pop()} is given twice. Keep one.")
        flat |= entries
    return flat


def nest(flat: Flat) -> Record:
    nested: Record = {}
    for key, value in flat.items():
        *sections, name = key.split(".")
        section = nested
        for part in sections:
            section = section.setdefault(part, {})
        section[name] = value
    return nested


def read_yaml(path: Path) -> dict[Any, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"it is larger than {MAX_FILE_BYTES} bytes")
        refuse_misread_numbers(path.read_bytes())
        with path.open("rb") as stream:  # the YAML reader handles encodings itself
            content = OmegaConf.to_container(OmegaConf.load(stream), resolve=False)
    except _UNREADABLE as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} should hold `key: value` pairs, not a list.")
    if not content:
        raise InputError(f"{path} sets no keys. Was it saved?")
    return content


def read_source(
    source: Source, folder: Path, read_stored: Callable[[Path], Flat], seen: tuple[Path, ...] = ()
) -> Flat:
    """The keys of a preset, file or mapping, on top of whatever it `extends`."""
    if isinstance(source, Mapping):
        flat = flatten(source)
    else:
        presets = preset_files()
        path = presets[source] if source in presets else folder / source
        if not path.exists():
            raise InputError(
                f"{source} is neither a preset nor a file.{suggestion(str(source), presets)} "
                "`brokerjax presets` lists the presets."
            )
        if path.resolve() in seen:
            raise InputError(f"{path} extends itself, directly or through other files.")
        content = read_yaml(path)
        flat = read_stored(path) if "format_version" in content else flatten(content)
        folder, seen = path.parent, (*seen, path.resolve())
    parent = flat.pop("extends", None)
    if parent is None:
        return flat
    if not isinstance(parent, str):
        raise InputError("extends should name one preset or file.")
    return read_source(parent, folder, read_stored, seen) | flat


def read_overrides(overrides: Iterable[Override]) -> Flat:
    flat: Flat = {}
    for override in overrides:
        if isinstance(override, Mapping):
            flat |= flatten(override)
            continue
        key, equals, text = override.partition("=")
        if not (equals and text.strip()):
            raise InputError(f"{override!r} should have the form key=value, as in seeds=3.")
        try:
            refuse_misread_numbers(text)
            parsed: Any = OmegaConf.to_container(OmegaConf.from_dotlist([f"value={text}"]))
        except _UNREADABLE as error:
            raise InputError(f"Cannot read the value of {key}: {error}") from None
        flat |= flatten({key.strip(): parsed["value"]})
    return flat
