"""Reading configs from presets, YAML files and `key=value` overrides.

Every source becomes a flat dictionary of dotted keys, so combining sources is a plain update.
"""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeVar

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from brokerjax import user_code
from brokerjax.config.names import agent_class, code_named, game_class
from brokerjax.config.schema import INCIDENTAL_KEYS, Config
from brokerjax.config.yaml_text import refuse_misread_numbers
from brokerjax.errors import InputError
from brokerjax.games.base import Game
from brokerjax.store.files import read_document
from brokerjax.store.migrations import first_release

Flat = dict[str, Any]
Source = str | PathLike[str] | Mapping[str, Any]
Override = str | Mapping[str, Any]
Model = TypeVar("Model", bound=BaseModel)

JUDGING_KEYS = ("game.", "evaluation.paths", "evaluation.seed", "device")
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


def suggestion(word: str, known: Iterable[str]) -> str:
    """The nearest known word as a hint, preferring one with the same last part."""
    known, last = list(known), word.rpartition(".")[2]
    nearest = [key for key in known if key.rpartition(".")[2] == last]
    nearest = nearest or difflib.get_close_matches(word, known, n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def _plain(value: Any) -> Any:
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


def _nest(flat: Flat) -> dict[str, Any]:
    nested: dict[str, Any] = {}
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
    source: Source, folder: Path = Path(), seen: tuple[Path, ...] = (), as_first: bool = False
) -> Flat:
    """The keys of a preset, file or mapping, on top of whatever it `extends`.

    `as_first` takes presets as the first release had them.
    """
    if as_first and isinstance(source, str) and source in first_release()["presets"]:
        return dict(first_release()["presets"][source])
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
        if "format_version" in content:  # a run's own config.json
            content = read_document(path, "config")["config"]
            user_code.refuse_unnamed(code_named(flatten(content)), path)
        flat, folder, seen = flatten(content), path.parent, (*seen, path.resolve())
    parent = flat.pop("extends", None)
    if parent is None:
        return flat
    if not isinstance(parent, str):
        raise InputError("extends should name one preset or file.")
    return read_source(parent, folder, seen, as_first) | flat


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


def _explain(error: ErrorDetails, schema: type[BaseModel], section: tuple[str, ...]) -> str:
    key = ".".join(map(str, (*section, *error["loc"])))
    if error["type"] == "missing":
        return f"{key} has no default. Set it."
    if error["type"] == "extra_forbidden":
        return f"Unknown key {key}.{suggestion(key, schema.model_fields)}"
    reason = error["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
    if isinstance(error["input"], dict):  # a rule that spans several keys
        return f"{key}: {reason}." if key else f"{reason}."
    return f"{key}={error['input']!r}: {reason}."


def validate(schema: type[Model], content: Mapping[str, Any], *section: str) -> Model:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        raise InputError(_explain(error.errors()[0], schema, section)) from None


def flat_keys(config: Config) -> Flat:
    return flatten(config.model_dump(mode="json"))


def _keys_of(schema: type[BaseModel], prefix: str = "") -> list[str]:
    keys = []
    for name, field in schema.model_fields.items():
        kind = field.annotation
        is_section = isinstance(kind, type) and issubclass(kind, BaseModel)
        keys += _keys_of(kind, f"{prefix}{name}.") if is_section else [prefix + name]  # type: ignore[arg-type]
    return keys


def _section(schema: type[Model], content: Mapping[str, Any], name: str) -> Model:
    section = validate(schema, content, name)
    try:
        hash(section)
    except TypeError:
        raise InputError(f"{name} keys may hold numbers, text and lists of those.") from None
    return section


def build_config(flat: Flat, game: type[Game] | None = None) -> Config:
    """Check `flat` and fill in the defaults. Imports any game or agent that it names."""
    flat = {"game.name": "broker", "agent.name": "ppo"} | flat
    sections: dict[str, type[BaseModel]] = {
        "game": game or game_class(flat["game.name"]),
        "agent": agent_class(flat["agent.name"]),
    }
    known = [key for name, schema in sections.items() for key in _keys_of(schema, f"{name}.")]
    known, given = known + _keys_of(Config), {}
    for key, value in flat.items():
        inside = [] if key in known else [name for name in known if name.startswith(f"{key}.")]
        if key in known:
            given[key] = value
        elif key == "training.fused":
            raise InputError("training.fused is gone: delete it. training.engine does its job.")
        elif not inside:
            raise InputError(f"Unknown key {key}.{suggestion(key, known)}")
        elif value is not None:  # a section with nothing under it is harmless
            raise InputError(f"{key} is a section. Set a key inside it, such as {inside[0]}.")
    nested = _nest(given)
    built = {name: _section(schema, nested[name], name) for name, schema in sections.items()}
    return validate(Config, nested | built)


def refuse_other_keys(overrides: Flat, allowed: tuple[str, ...]) -> None:
    for key in overrides:
        if not key.startswith(allowed):
            listed = ", ".join(f"{start}*" if start.endswith(".") else start for start in allowed)
            raise InputError(f"{key} has no effect here. These can be set: {listed}.")


def trainable(config: Config) -> Config:
    if config.training.steps:
        validate(type(config.game), dict(config.training_game), "with training.steps, game")
    try:
        config.check_trainable()
    except ValueError as error:
        raise InputError(str(error)) from None
    return config


def resolved(flat: Flat, as_first: bool = False) -> Config:
    """`as_first` takes the defaults of the first release."""
    as_first &= flat.get("game.name", "broker") == "broker"
    defaults = first_release()["agents"].get(flat.get("agent.name", "ppo"), {}) if as_first else {}
    return build_config(defaults | flat)


def load_config(
    source: Source | None = None, overrides: Iterable[Override] = (), as_first: bool = False
) -> Config:
    flat = read_source("default" if source is None else source, as_first=as_first)
    return resolved(flat | read_overrides(overrides), as_first)


def code_of(config: Config) -> tuple[str, ...]:
    return code_named(flat_keys(config))


def identity(config: Config | Flat) -> Flat:
    """The keys that decide each seed's result."""
    keys = flat_keys(config) if isinstance(config, Config) else config
    return {key: value for key, value in keys.items() if key not in INCIDENTAL_KEYS}


def differences(there: Flat, here: Flat) -> list[str]:
    return [
        f"{key} ({there.get(key)} against {here.get(key)})"
        for key in there | here
        if there.get(key) != here.get(key)
    ]
