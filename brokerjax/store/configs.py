"""Loading a config from any source, which may be the config.json that a run stored."""

from collections.abc import Iterable
from pathlib import Path

from brokerjax import user_code
from brokerjax.config.building import build_config
from brokerjax.config.names import code_named
from brokerjax.config.schema import Config
from brokerjax.config.sources import Flat, Override, Source, flatten, read_overrides, read_source
from brokerjax.store.files import read_document


def _stored_keys(path: Path) -> Flat:
    keys = flatten(read_document(path, "config")["config"])
    user_code.refuse_unnamed(code_named(keys), path)
    return keys


def read_keys(source: Source, folder: Path = Path()) -> Flat:
    return read_source(source, folder, _stored_keys)


def config_of(keys: Flat) -> Config:
    """`build_config`, told of the run that it starts from. A missing one is reported later."""
    folder = keys.get("training.start_from")
    path = Path(folder, "config.json").expanduser() if isinstance(folder, str) else None
    return build_config(keys, start=_stored_keys(path) if path and path.is_file() else None)


def load_config(source: Source | None = None, overrides: Iterable[Override] = ()) -> Config:
    keys = read_keys("default" if source is None else source)
    return config_of(keys | read_overrides(overrides))
