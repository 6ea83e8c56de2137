"""Spreading a sweep over machines with submitit."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import platformdirs
import submitit

from brokerjax.compute.limits import JOBS_SHARING
from brokerjax.config.building import flat_keys
from brokerjax.config.sources import Flat
from brokerjax.errors import InputError, RunFailed
from brokerjax.runs.batches import by_shape
from brokerjax.runs.diagnosis import needs_diagnosis
from brokerjax.runs.progress import announce
from brokerjax.store.folder import RunPlan
from brokerjax.sweeps.job import Job
from brokerjax.sweeps.profile import Profile
from brokerjax.sweeps.watching import JOBS_FILE, Submitted, as_they_end

_USUAL_ARRAY_LIMIT = 1001


def _job(profile: Profile, together: int, diagnose: bool) -> Job:
    if profile.executor == "local":
        # submitit hides every GPU from local jobs, which would then quietly train on the CPU.
        cards = os.environ.get("CUDA_VISIBLE_DEVICES")
        return Job({"CUDA_VISIBLE_DEVICES": cards, JOBS_SHARING: str(together)}, diagnose)
    return Job({"JAX_NUM_CPU_DEVICES": None}, diagnose)  # the login node's cores are not the job's


def _sent(point: RunPlan, profile: Profile) -> tuple[Flat, Path]:
    """A job that was given GPUs must fail rather than fall back to its CPUs."""
    needs_gpu = profile.executor == "slurm" and profile.asks_for_gpus
    device = "gpu" if needs_gpu and point.config.device == "auto" else point.config.device
    return flat_keys(point.config) | {"device": device}, point.path.resolve()


def _executor(profile: Profile) -> submitit.Executor:
    # submitit talks to its jobs in pickles. They stay out of the sweep's folder, which may be
    # shared, in a fresh one that only this user can open.
    parent = Path(profile.log_folder or platformdirs.user_cache_path("brokerjax") / "jobs")
    parent.expanduser().mkdir(parents=True, exist_ok=True)
    folder = tempfile.mkdtemp(dir=parent.expanduser())
    announce(f"Job logs: {folder}")
    try:
        if profile.executor == "local":
            executor: submitit.Executor = submitit.LocalExecutor(folder)
            executor.update_parameters(timeout_min=profile.timeout_minutes)
        else:
            executor = submitit.SlurmExecutor(folder, max_num_timeout=100)
            executor.update_parameters(**profile.slurm_options)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"The launch profile cannot be used here: {error}") from None
    return executor


def _array_limit() -> int:
    if not shutil.which("scontrol"):
        return _USUAL_ARRAY_LIMIT
    shown = subprocess.run(
        ["scontrol", "show", "config"], capture_output=True, text=True, check=False
    )
    found = re.search(r"MaxArraySize\s*=\s*(\d+)", shown.stdout)
    return max(1, int(found[1]) if found else _USUAL_ARRAY_LIMIT)


@contextmanager
def _outside_any_job(profile: Profile) -> Iterator[None]:
    """Slurm's jobs inherit nothing of a job that this command runs in. Local ones share it."""
    names = [name for name in os.environ if name.startswith(("SLURM_CONF", "SBATCH_"))]
    kept = {name: os.environ[name] for name in names}
    with submitit.helpers.clean_env() if profile.executor == "slurm" else nullcontext():
        os.environ.update(kept)
        yield


def _wait(jobs: Sequence[Any], profile: Profile, out: Path) -> Iterator[Any]:
    """Yields those that fail."""
    by_id = {job.job_id: job for job in jobs}
    (submitted := Submitted(executor=profile.executor, ids=tuple(by_id))).note_in(out)
    for job in map(by_id.__getitem__, as_they_end(submitted)):
        if job.paths.result_pickle.exists() and job.exception() is None:
            announce(f"Job {job.job_id} ended.")
        else:
            announce(f"Job {job.job_id} failed or was stopped. See {job.paths.stderr}")
            yield job
    (out / JOBS_FILE).unlink()


def launch(points: Sequence[RunPlan], profile: Profile, diagnose: bool, out: Path) -> None:
    """Submit the unfinished points and wait for them. An interruption cancels the jobs."""

    size = profile.points_per_job
    shares = [g[first : first + size] for g in by_shape(points) for first in range(0, len(g), size)]
    sent = [
        [_sent(point, profile) for point in share]
        for share in shares
        if any(not p.is_finished() or (diagnose and needs_diagnosis(p)) for p in share)
    ]
    executor, jobs, broken = _executor(profile), list[Any](), list[Any]()
    # Slurm limits an array's parallelism itself; the local executor starts all it is given.
    wave = profile.parallel_jobs if profile.executor == "local" else _array_limit()
    try:
        for first in range(0, len(sent), wave):
            own = sent[first : first + wave]
            with _outside_any_job(profile):
                jobs += executor.map_array(_job(profile, len(own), diagnose), own)
            broken += _wait(jobs[first:], profile, out)

    except submitit.core.utils.FailedJobError as error:
        raise RunFailed(f"The jobs could not be submitted: {error}") from None
    except KeyboardInterrupt:
        for job in jobs:
            job.cancel(check=False)
        raise
    if broken:
        logs = ", ".join(str(job.paths.stderr) for job in broken)
        raise RunFailed(f"{len(broken)} jobs failed. See {logs}, then run the command again.")
