"""Spreading a sweep over machines with submitit."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import platformdirs
import submitit
from pydantic import Field

from brokerjax.config.loading import flat_keys, read_yaml, validate
from brokerjax.errors import InputError, RunFailed
from brokerjax.runs.batches import by_shape
from brokerjax.runs.progress import announce
from brokerjax.settings import Count, Settings
from brokerjax.store.folder import RunPlan
from brokerjax.sweeps.job import Job


class Profile(Settings):
    executor: Literal["local", "slurm"]
    points_per_job: Count = 16
    parallel_jobs: Count = 1
    timeout_minutes: Count = 240
    log_folder: str | None = None
    slurm: dict[str, Any] = Field(default={})


def read_profile(path: Path) -> Profile:
    return validate(Profile, read_yaml(path))


def _job(profile: Profile) -> Job:
    if profile.executor == "local":
        # submitit hides every GPU from local jobs, which would then quietly train on the CPU.
        return Job({"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES")})
    return Job({"JAX_NUM_CPU_DEVICES": None})  # the login node's cores are not the job's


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
            defaults = {"time": profile.timeout_minutes, "array_parallelism": profile.parallel_jobs}
            executor.update_parameters(**{"job_name": "brokerjax", **defaults, **profile.slurm})
    except (RuntimeError, ValueError) as error:
        raise InputError(f"The launch profile cannot be used here: {error}") from None
    return executor


def launch(points: Sequence[RunPlan], profile: Profile) -> None:
    """Submit the unfinished points and wait for them. An interruption cancels the jobs."""
    size = profile.points_per_job
    shares = [
        group[first : first + size]
        for group in by_shape(points)
        for first in range(0, len(group), size)
    ]
    shares = [share for share in shares if not all(point.is_finished() for point in share)]
    sent = [[(flat_keys(p.config), p.path.resolve()) for p in share] for share in shares]
    executor, jobs = _executor(profile), []
    # Slurm limits an array's parallelism itself; the local executor starts all it is given.
    wave = profile.parallel_jobs if profile.executor == "local" else max(len(shares), 1)
    try:
        for first in range(0, len(shares), wave):
            jobs += executor.map_array(_job(profile), sent[first : first + wave])
            for job in jobs[first:]:
                job.wait()
                announce(f"Job {job.job_id} ended.")
    except KeyboardInterrupt:
        for job in jobs:
            job.cancel(check=False)
        raise
    if broken := [job for job in jobs if job.exception() is not None]:
        logs = ", ".join(str(job.paths.stderr) for job in broken)
        raise RunFailed(f"{len(broken)} jobs failed. See {logs}, then run the command again.")
