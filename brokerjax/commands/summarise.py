"""`summarise`: any run folders as one sweep. The folders are only read."""

import os
from collections.abc import Sequence
from pathlib import Path

from brokerjax.config.building import identity
from brokerjax.errors import InputError
from brokerjax.settings import Record
from brokerjax.store.files import exclusive, read_document, refuse_foreign_folder, write_document
from brokerjax.store.folder import RunFolder
from brokerjax.sweeps.file import SWEEP_FILE
from brokerjax.sweeps.listing import folder_of, is_gathered, listed_points
from brokerjax.sweeps.summary import summary_rows, write_summary


def _run_folders(paths: Sequence[Path]) -> list[Path]:
    """A sweep stands for the points that it has begun. Each folder counts once."""
    found: list[Path] = []
    for path in paths:
        inside = [path / folder_of(entry) for entry in listed_points(path)]
        found += [folder for folder in inside if folder.exists()] if inside else [path]
    return list(dict.fromkeys(path.resolve() for path in found))


def _entries(paths: Sequence[Path], out: Path) -> list[Record]:
    keys = [identity(RunFolder(path).keys()) for path in paths]
    # A key that only some kinds of agent or game have says nothing until those differ in it.
    every = dict.fromkeys(key for own in keys for key in own)
    varied = [key for key in every if len({repr(own[key]) for own in keys if key in own}) > 1]
    root = os.path.commonpath([path.parent for path in paths])
    return [
        {
            "name": path.relative_to(root).as_posix(),
            "folder": os.path.relpath(path, out.resolve()),
            "label": own["agent.name"],
            "values": {key: own.get(key) for key in varied},
            "config": read_document(RunFolder(path).config_file)["config"],
        }
        for path, own in zip(paths, keys, strict=True)
    ]


def gather(folders: Sequence[Path], out: Path | None) -> list[Record]:
    if not (
        paths := _run_folders(
            [folder for folder in folders if folder != out or not is_gathered(folder)]
        )
    ):
        raise InputError("Give at least one run folder.")
    entries = _entries(paths, out or Path())
    if out is None:
        return summary_rows(Path.cwd(), entries)
    refuse_foreign_folder(out, SWEEP_FILE)
    if listed_points(out) and not is_gathered(out):
        raise InputError(f"{out} holds a sweep. Choose another --out.")
    from brokerjax.reporting.page import write_report

    with exclusive(out):
        write_document(out / SWEEP_FILE, {"gathered": True, "points": entries})
        rows = write_summary(out)
        write_report(out, out)
    return rows
