"""Running a sweep in its folder, here or through a launch profile."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from brokerjax.config.loading import code_of, differences, flatten, identity
from brokerjax.errors import InputError
from brokerjax.runs.batches import plan
from brokerjax.runs.diagnosis import has_critic, kept_diagnosis
from brokerjax.runs.execution import execute_all
from brokerjax.runs.hardware import GIGABYTE, Hardware
from brokerjax.store.files import (
    CLAIMS_FILE,
    FORMAT_VERSION,
    exclusive,
    read_document,
    refuse_foreign_folder,
    write_document,
)
from brokerjax.store.folder import Record, RunFolder, RunPlan
from brokerjax.sweeps.claims import check_claims
from brokerjax.sweeps.file import Sweep, SweepPoint
from brokerjax.sweeps.launch import Profile, launch
from brokerjax.sweeps.summary import SWEEP_FILE, began_in_first_release, write_summary


def _refuse_other_sweep(out: Path, points: Sequence[SweepPoint]) -> None:
    refuse_foreign_folder(out, SWEEP_FILE)
    if not (out / SWEEP_FILE).exists():
        return
    stored = read_document(out / SWEEP_FILE, "points")["points"]
    changed = differences({"points": len(stored)}, {"points": len(points)})
    for there, here in zip(stored, points, strict=False):
        changed += differences(
            {"name": there["name"], **identity(flatten(there["config"]))},
            {"name": here.name, **identity(here.config)},
        )
        if changed:
            raise InputError(
                f"{out} holds another sweep; by point {there['name']} it differs in "
                f"{'; '.join(changed)}. Only seeds can be added. Choose another --out."
            )


def chosen_points(points: Sequence[SweepPoint], only: Sequence[str]) -> list[SweepPoint]:
    """The points whose name or label matches any of the patterns; all, if there are none."""

    def matches(point: SweepPoint, pattern: str) -> bool:
        return fnmatchcase(point.name, pattern) or fnmatchcase(point.label, pattern)

    for pattern in only:
        if not any(matches(point, pattern) for point in points):
            labels = ", ".join(dict.fromkeys(point.label for point in points))
            raise InputError(f"--only {pattern} matches no point. The labels are: {labels}.")
    return [p for p in points if not only or any(matches(p, pattern) for pattern in only)]


def describe_plan(points: Sequence[SweepPoint]) -> Record:
    """What `--dry-run` shows. Nothing is compiled or written."""
    hardware = Hardware.for_config(points[0].config)
    groups = [
        {
            "points": [point.path.name for point in group.points],
            "runs": sum(map(len, group.batches)),
            "batches": len(group.batches),
            "runs_per_batch": len(group.batches[0]),
            "memory_gb": len(group.batches[0])
            * hardware.run_bytes(group.points[0].config)
            / GIGABYTE,
        }
        for group in plan([RunPlan(point.config, Path(point.name)) for point in points], hardware)
    ]
    return {
        "device": hardware.description,
        "memory_limit_gb": hardware.memory / GIGABYTE,
        "compilations": len(groups),
        "groups": groups,
    }


def _diagnose(points: Sequence[RunPlan]) -> None:
    for point in points:
        statuses = {run["status"] for run in point.folder.results().values()}
        if "done" in statuses and has_critic(point.config):
            kept_diagnosis(point.folder)


def run_sweep(
    sweep: Sweep, out: Path, only: Sequence[str], profile: Profile | None
) -> list[Record]:
    points, chosen = sweep.points, chosen_points(sweep.points, only)
    if profile is None:
        Hardware.for_config(points[0].config)  # a missing GPU is refused before anything is made
    _refuse_other_sweep(out, points)
    with exclusive(out):
        _refuse_other_sweep(out, points)  # another process may have finished just now
        work = [RunPlan(RunFolder(out / p.name).admit(p.config), out / p.name) for p in chosen]
        for point in work:
            point.folder.refuse_other_code(code_of(point.config))
        listing = [p._asdict() | {"config": p.config.model_dump(mode="json")} for p in points]
        began = 1 if began_in_first_release(out) else FORMAT_VERSION
        write_document(out / SWEEP_FILE, {"points": listing, "began_in_format": began})
        try:
            if profile is None:
                execute_all(work)
            else:
                launch(work, profile)
            if sweep.diagnose:
                _diagnose(work)
        finally:
            rows = write_summary(out)
        if sweep.claims:
            check_claims(sweep.claims, points, out)
        else:
            (out / CLAIMS_FILE).unlink(missing_ok=True)
    return rows
