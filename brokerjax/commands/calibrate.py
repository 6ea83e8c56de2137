"""`calibrate`: from a log's file to a config's."""

from pathlib import Path

import yaml

from brokerjax.broker import calibration
from brokerjax.broker.game import EXTENSION_KEYS, Broker
from brokerjax.config.building import build_config, refuse_other_keys
from brokerjax.config.sources import Flat, flatten
from brokerjax.errors import InputError
from brokerjax.logs.table import read_log
from brokerjax.runs.games import prepared
from brokerjax.settings import Record
from brokerjax.store.files import write_atomically
from brokerjax.store.migrations import FORMAT_VERSION


def _config_text(found: calibration.Calibration) -> str:
    notes = {key: f"not estimated: {why}" for key, why in found.not_estimated.items()}
    for key, estimate in found.estimates.items():
        notes[key] = f"standard error {estimate['standard_error']:.2g}, from {estimate['source']}"
    lines = ["# Written by `brokerjax calibrate`.", *(f"# Warning: {w}" for w in found.warnings)]
    lines.append("game:")
    for key, value in found.game.items():
        line = f"  {yaml.safe_dump({key: value}).strip()}"
        lines.append(f"{line}  # {notes[key]}" if key in notes else line)
    return "\n".join(lines) + "\n"


def calibrate(log: Path, overrides: Flat, out: Path | None) -> Record:
    if not isinstance(assumed := build_config(overrides).game, Broker):
        raise InputError("Calibration fits the broker's game. Leave out game.name.")
    refuse_other_keys(overrides, ("game.",))
    names = [key.removeprefix("game.") for key in overrides if key != "game.name"]
    if others := [name for name in names if name in EXTENSION_KEYS]:
        raise InputError(f"Calibration fits the base game. Add game.{others[0]} to its config.")
    table = read_log(log)
    found = calibration.calibrate(table, assumed, {name: getattr(assumed, name) for name in names})
    try:
        prepared(build_config(flatten({"game": found.game})).game).checked()
    except InputError as error:
        raise InputError(
            f"The game estimated from {log} is not valid. {error} {' '.join(found.warnings)}"
        ) from None
    if out is not None:
        write_atomically(out, _config_text(found).encode())
    return {"format_version": FORMAT_VERSION, "episodes": table.episodes, **found._asdict()}
