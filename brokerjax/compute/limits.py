"""The cores and memory that this process may really use, under Slurm or in a container."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _settings(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for this process's cgroup and each above it that sets a limit."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        own = Path(path.lstrip("/"))
        for folder in (CGROUPS / controllers / part for part in (own, *own.parents)):
            with suppress(OSError, ValueError):  # absent, or `max`
                words = " ".join((folder / name).read_text() for name in names).split()
                if min(numbers := list(map(int, words))) > 0:
                    yield numbers


def _from_slurm(name: str) -> float:
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) or math.inf if value.isdigit() else math.inf


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [
        *_settings("cpu", "cpu.max"),
        *_settings("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    shares = [math.ceil(quota / period) for quota, period in quotas]
    return int(min(cores or 1, _from_slurm("CPUS_PER_TASK"), *shares))


def usable_memory() -> int:
    import psutil

    limits = [*_settings("memory", "memory.max"), *_settings("memory", "memory.limit_in_bytes")]
    megabytes = min(
        _from_slurm("MEM_PER_NODE"), _from_slurm("MEM_PER_CPU") * _from_slurm("CPUS_ON_NODE")
    )
    return int(min(psutil.virtual_memory().total, megabytes * 2**20, *(size for (size,) in limits)))
