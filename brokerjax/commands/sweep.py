"""Running a sweep in its folder, here or through a launch profile."""

import tempfile
from collections.abc import Hashable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from brokerjax.errors import InputError
from brokerjax.pytrees import shapes_of
from brokerjax.runs.batches import bytes_taken, within_memory
from brokerjax.runs.execution import execute_all, planned, refuse_other_code
from brokerjax.runs.hardware import GIGABYTE, Hardware
from brokerjax.runs.progress import announce
from brokerjax.settings import Record
from brokerjax.store.files import (
    CLAIMS_FILE,
    exclusive,
)
from brokerjax.store.folder import RunFolder, RunPlan
from brokerjax.sweeps.claims import check_claims
from brokerjax.sweeps.file import Sweep, SweepPoint
from brokerjax.sweeps.launch import launch
from brokerjax.sweeps.listing import placed, write_listing
from brokerjax.sweeps.profile import Profile
from brokerjax.sweeps.summary import write_summary
from brokerjax.sweeps.watching import wait_for_earlier_jobs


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
    """What `--dry-run` shows. Each group's loop is compiled to learn its memory, but not run."""
    hardware, groups = Hardware.for_config(points[0].config), dict[Hashable, Record]()

    def on_error(plan: RunPlan, error: Exception) -> None:
        announce(f"{plan.path.name} would fail: {error}")

    with tempfile.TemporaryDirectory() as empty, hardware.in_use():
        plans = [RunPlan(point.config, Path(empty, point.name)) for point in points]
        for _, runs, loop in planned(plans, hardware, on_error):
            loop = within_memory(loop, first := runs[0][0], hardware)
            sizes = {"runs_per_batch": loop.width, "memory_gb": bytes_taken(loop, first) / GIGABYTE}
            nothing = {"points": [], "runs": 0, "batches": 0, **sizes}
            group = groups.setdefault((loop, shapes_of(first.task)), nothing)
            names = (point.plan.path.name for point, _ in runs)
            group["points"] = list(dict.fromkeys([*group["points"], *names]))
            group["runs"] += len(runs)
            group["batches"] += -(-len(runs) // loop.width)
    return {
        "device": hardware.description,
        "memory_limit_gb": hardware.memory / GIGABYTE,
        "compilations": len(groups),
        "groups": list(groups.values()),
    }


def run_sweep(
    sweep: Sweep, out: Path, only: Sequence[str], profile: Profile | None
) -> list[Record]:
    chosen_points(placed(sweep.points, out), only)  # bad input is refused before anything is made
    if profile is None:
        Hardware.for_config(sweep.points[0].config)
    with exclusive(out):
        wait_for_earlier_jobs(out)
        points = placed(sweep.points, out)  # another process may have finished just now
        chosen = chosen_points(points, only)
        work = [RunPlan(RunFolder(out / p.name).admit(p.config), out / p.name) for p in chosen]
        refuse_other_code(work)
        for point in work:
            point.clear_failure()
        write_listing(out, points)
        try:
            if profile is None:
                execute_all(work, sweep.diagnose)
            else:
                launch(work, profile, sweep.diagnose, out)
        finally:
            rows = write_summary(out)
        if sweep.claims:
            check_claims(sweep.claims, points, out)
        else:
            (out / CLAIMS_FILE).unlink(missing_ok=True)
    return rows
