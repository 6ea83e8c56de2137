"""Running a sweep in its folder, here or through a launch profile."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from brokerjax.config.loading import code_of
from brokerjax.errors import InputError
from brokerjax.runs.batches import plan
from brokerjax.runs.execution import execute_all
from brokerjax.runs.hardware import GIGABYTE, Hardware
from brokerjax.store.files import (
    CLAIMS_FILE,
    exclusive,
)
from brokerjax.store.folder import Record, RunFolder, RunPlan
from brokerjax.sweeps.claims import check_claims
from brokerjax.sweeps.file import Sweep, SweepPoint
from brokerjax.sweeps.launch import launch
from brokerjax.sweeps.listing import placed, write_listing
from brokerjax.sweeps.profile import Profile
from brokerjax.sweeps.summary import write_summary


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


def run_sweep(
    sweep: Sweep, out: Path, only: Sequence[str], profile: Profile | None
) -> list[Record]:
    chosen_points(placed(sweep.points, out), only)  # bad input is refused before anything is made
    if profile is None:
        Hardware.for_config(sweep.points[0].config)
    with exclusive(out):
        points = placed(sweep.points, out)  # another process may have finished just now
        chosen = chosen_points(points, only)
        work = [RunPlan(RunFolder(out / p.name).admit(p.config), out / p.name) for p in chosen]
        for point in work:
            point.folder.refuse_other_code(code_of(point.config))
        write_listing(out, points)
        try:
            if profile is None:
                execute_all(work, sweep.diagnose)
            else:
                launch(work, profile, sweep.diagnose)
        finally:
            rows = write_summary(out)
        if sweep.claims:
            check_claims(sweep.claims, points, out)
        else:
            (out / CLAIMS_FILE).unlink(missing_ok=True)
    return rows
