"""sweep.json: every point that a folder has ever held, and how a changed file finds its own."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path

from brokerjax.config.building import differences, identity
from brokerjax.config.sources import flatten
from brokerjax.errors import InputError
from brokerjax.settings import Record
from brokerjax.store.files import read_document, refuse_foreign_folder, write_document
from brokerjax.sweeps.file import SWEEP_FILE, SweepPoint


def _stored(out: Path) -> Record:
    path = out / SWEEP_FILE
    return read_document(path, "points") if path.is_file() else {"points": []}


def listed_points(out: Path) -> list[Record]:
    return _stored(out)["points"]


def folder_of(entry: Record) -> str:
    """From the listing's own folder."""
    return str(entry.get("folder", entry["name"]))


def is_gathered(out: Path) -> bool:
    """Whether `summarise` wrote it, for run folders that lie elsewhere."""
    return "gathered" in _stored(out)


def _refuse_other_sweep(out: Path, stored: Sequence[Record], points: Sequence[SweepPoint]) -> None:
    """For a file that shares no point with the folder. It may still have new values alone."""
    there = next((entry for entry in stored if entry["label"] == points[0].label), stored[0])
    swept = there["values"].keys() | points[0].values.keys()
    sides = (identity(flatten(there["config"])), identity(points[0].config))
    if changed := differences(
        *({k: v for k, v in side.items() if k not in swept} for side in sides)
    ):
        raise InputError(
            f"{out} holds another sweep: they share no point, and {there['name']} differs in "
            f"{'; '.join(changed)}. Choose another --out, or carry that sweep on from its own "
            f"configs: brokerjax sweep {shlex.join([str(out / SWEEP_FILE), '--out', str(out)])}"
        )


def placed(points: Sequence[SweepPoint], out: Path) -> list[SweepPoint]:
    """Each point under the name of the folder that holds its config, or else the next number."""
    refuse_foreign_folder(out, SWEEP_FILE)
    if is_gathered(out):
        raise InputError(f"{out} holds a summary of other folders. Choose another --out.")
    stored, free, names = listed_points(out), dict[str, list[Record]](), dict[int, str]()
    for entry in stored:
        key = json.dumps(identity(flatten(entry["config"])), sort_keys=True)
        free.setdefault(key, []).append(entry)
    keys = [json.dumps(identity(point.config), sort_keys=True) for point in points]
    for any_label in (False, True):  # a renamed variant keeps its folder, if no other claims it
        for index, point in enumerate(points):
            alike = [] if index in names else free.get(keys[index], [])
            if own := [entry for entry in alike if any_label or entry["label"] == point.label]:
                alike.remove(own[0])
                names[index] = own[0]["name"]
    if stored and not names:
        _refuse_other_sweep(out, stored, points)
    new = (index for index in range(len(points)) if index not in names)
    for number, index in enumerate(list(new), start=len(stored)):
        names[index] = f"{number:03d}-{points[index].name.partition('-')[2]}"
    return [point._replace(name=names[index]) for index, point in enumerate(points)]


def write_listing(out: Path, points: Sequence[SweepPoint]) -> None:
    stored = _stored(out)
    entries = {entry["name"]: entry | {"dropped": True} for entry in stored["points"]}
    entries |= {p.name: p._asdict() | {"config": p.config.model_dump(mode="json")} for p in points}
    write_document(out / SWEEP_FILE, stored | {"points": list(entries.values())})
