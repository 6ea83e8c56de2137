"""Following launched jobs, those of an earlier command included."""

import shutil
import subprocess
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Annotated, Literal

import psutil
from pydantic import Field

from brokerjax.config.validation import validate
from brokerjax.runs.progress import announce
from brokerjax.settings import Settings
from brokerjax.store.files import read_document, write_document

JOBS_FILE = "jobs.json"
POLL_SECONDS = 3
# In any other state, a suspended job's included, it may yet run.
_ENDED = (
    *("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL"),
    *("OUT_OF_MEMORY", "PREEMPTED", "BOOT_FAIL", "DEADLINE"),
)


class Submitted(Settings):
    """A folder may come from anyone, so these jobs are only waited for, and never signalled."""

    executor: Literal["local", "slurm"]
    ids: tuple[Annotated[str, Field(pattern=r"^\d+(_\d+)?$")], ...]

    def note_in(self, out: Path) -> None:
        write_document(out / JOBS_FILE, {"jobs": self.model_dump()})


def _is_running(process_id: str) -> bool:
    try:
        return "submitit" in " ".join(psutil.Process(int(process_id)).cmdline())
    except psutil.Error:
        return False


def _states(executor: str, ids: Collection[str]) -> dict[str, str] | None:
    """Of the jobs that may yet run; None if Slurm is too busy to say.

    It asks `squeue`, since submitit's `sacct` needs accounting, which some clusters lack.
    """
    if executor == "local":
        return dict.fromkeys(filter(_is_running, ids), "RUNNING")
    arrays = ",".join({name.partition("_")[0] for name in ids})
    line = ["squeue", "--noheader", "--array", "--states=all", "--format=%i %T %r"]
    reply = subprocess.run([*line, f"--jobs={arrays}"], capture_output=True, text=True, check=False)
    if reply.returncode and "Invalid job id" not in reply.stderr:
        return None
    rows = ([*row.split(maxsplit=2), "None"][:3] for row in reply.stdout.splitlines())
    return {
        name: state if reason == "None" else f"{state} ({reason})"
        for name, state, reason in rows
        if name in ids and state not in _ENDED
    }


def _tell_changes(before: dict[str, str], now: dict[str, str]) -> None:
    changed: dict[str, list[str]] = {}
    for name, state in now.items():
        if before.get(name) != state:
            changed.setdefault(state, []).append(name)
    for state, names in changed.items():
        announce(f"Job {', '.join(names)}: {state}")


def as_they_end(jobs: Submitted) -> Iterator[str]:
    """Their ids. One must look ended twice, as a requeued job briefly does."""
    waiting, before = dict.fromkeys(jobs.ids), dict.fromkeys(jobs.ids, "")
    while waiting:
        if (now := _states(jobs.executor, waiting)) is not None:
            _tell_changes(before, now)
            for name in [name for name in waiting if name not in now and name not in before]:
                del waiting[name]
                yield name
            before = now
        time.sleep(bool(waiting) * (POLL_SECONDS if jobs.executor == "slurm" else 0.1))


def wait_for_earlier_jobs(out: Path) -> None:
    """A command that was hung up on, or killed, leaves its jobs running."""
    if (file := out / JOBS_FILE).exists():
        jobs = validate(Submitted, read_document(file, "jobs")["jobs"])
        if (jobs.executor == "local" or shutil.which("squeue")) and _states(
            jobs.executor, jobs.ids
        ) != {}:
            announce("An earlier command's jobs are still at work here. Waiting for them.")
            for name in as_they_end(jobs):
                announce(f"Job {name} ended.")
        file.unlink()
