"""Spreading a sweep over machines with submitit."""

import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import platformdirs
import submitit

from brokerjax.config.building import flat_keys
from brokerjax.config.sources import Flat
from brokerjax.errors import InputError, RunFailed
from brokerjax.runs.batches import by_shape
from brokerjax.runs.diagnosis import needs_diagnosis
from brokerjax.runs.progress import announce
from brokerjax.store.folder import RunPlan
from brokerjax.sweeps.job import Job
from brokerjax.sweeps.profile import Profile

POLL_SECONDS = 3
# In any other state, a suspended job's included, it may yet run.
_ENDED = (
    "COMPLETED",
    "FAILED",
    "CANCELLED",
    "TIMEOUT",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "BOOT_FAIL",
    "DEADLINE",
)


def _job(profile: Profile, diagnose: bool) -> Job:
    if profile.executor == "local":
        # submitit hides every GPU from local jobs, which would then quietly train on the CPU.
        return Job({"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES")}, diagnose)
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


def _still_queued(jobs: Sequence[Any], profile: Profile) -> set[str]:
    """Asks `squeue`, since submitit's `sacct` needs accounting, which some clusters lack."""
    if profile.executor == "local":
        return {job.job_id for job in jobs if not job.done()}
    arrays = ",".join({job.job_id.partition("_")[0] for job in jobs})
    line = ["squeue", "--noheader", "--array", "--states=all", "--format=%i %T", f"--jobs={arrays}"]
    reply = subprocess.run(line, capture_output=True, text=True, check=False)
    if reply.returncode and "Invalid job id" not in reply.stderr:  # the controller is busy
        return {job.job_id for job in jobs}
    states = dict(row.split() for row in reply.stdout.splitlines())
    return {name for name, state in states.items() if state not in _ENDED}


def _wait(jobs: Sequence[Any], profile: Profile) -> list[Any]:
    """Returns those that failed. One must look ended twice, as a requeued job briefly does."""
    waiting, broken, was_queued = list(jobs), [], {job.job_id for job in jobs}
    while waiting:
        queued = _still_queued(waiting, profile)
        for job in [job for job in waiting if job.job_id not in queued | was_queued]:
            waiting.remove(job)
            if job.paths.result_pickle.exists() and job.exception() is None:
                announce(f"Job {job.job_id} ended.")
            else:
                announce(f"Job {job.job_id} failed or was stopped. See {job.paths.stderr}")
                broken.append(job)
        was_queued = queued
        time.sleep(bool(waiting) * (POLL_SECONDS if profile.executor == "slurm" else 0.1))
    return broken


def launch(points: Sequence[RunPlan], profile: Profile, diagnose: bool) -> None:
    """Submit the unfinished points and wait for them. An interruption cancels the jobs."""
    size = profile.points_per_job
    shares = [g[first : first + size] for g in by_shape(points) for first in range(0, len(g), size)]
    sent = [
        [_sent(point, profile) for point in share]
        for share in shares
        if any(not p.is_finished() or (diagnose and needs_diagnosis(p)) for p in share)
    ]
    executor, jobs, broken = _executor(profile), [], []
    # Slurm limits an array's parallelism itself; the local executor starts all it is given.
    wave = profile.parallel_jobs if profile.executor == "local" else max(len(sent), 1)
    try:
        for first in range(0, len(sent), wave):
            jobs += executor.map_array(_job(profile, diagnose), sent[first : first + wave])
            broken += _wait(jobs[first:], profile)
    except submitit.core.utils.FailedJobError as error:
        raise RunFailed(f"The jobs could not be submitted: {error}") from None
    except KeyboardInterrupt:
        for job in jobs:
            job.cancel(check=False)
        raise
    if broken:
        logs = ", ".join(str(job.paths.stderr) for job in broken)
        raise RunFailed(f"{len(broken)} jobs failed. See {logs}, then run the command again.")
