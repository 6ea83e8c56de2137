"""The cores, memory and files that this process may really use, under Slurm or in a container."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
JOBS_SHARING = "BROKERJAX_JOBS_SHARING"  # the variable that tells a job how many share its machine
_RESERVED_FILES = 14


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


def spare_files() -> int:
    """How many more this process may hold open, leaving some for its libraries."""
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    import psutil

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return max(1, limit - psutil.Process().num_fds() - _RESERVED_FILES)


def allow_most_files() -> None:
    """The usual soft limit of 1,024 would cut a GPU's batch short: each point holds a lock."""
    with suppress(ImportError, ValueError, OSError):  # not every system will grant it
        import resource

        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
