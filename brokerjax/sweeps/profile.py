"""A launch profile: where a sweep's jobs run. docs/sweeps.md has the format."""

import math
import re
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from brokerjax.config.sources import read_yaml
from brokerjax.config.validation import validate
from brokerjax.settings import Count, Settings


def _minutes(time: Any) -> int:
    """From any of Slurm's forms. submitit does arithmetic on it, so it must be a number."""
    if not (parts := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", str(time))):
        raise ValueError(f"time {time!r} should be minutes, H:M:S or D-H:M:S")
    numbers = list(map(int, parts[2].split(":")))
    seconds_each = (3600, 60, 1) if parts[1] or len(numbers) == 3 else (60, 1)
    seconds = sum(number * each for number, each in zip(numbers, seconds_each, strict=False))
    return 24 * 60 * int(parts[1] or 0) + math.ceil(seconds / 60)


class Profile(Settings):
    executor: Literal["local", "slurm"]
    points_per_job: Count = 16
    parallel_jobs: Count = 1
    timeout_minutes: Count = 240
    log_folder: str | None = None
    slurm: dict[str, Any] = Field(default={})

    @field_validator("slurm")
    @classmethod
    def _time_in_minutes(cls, slurm: dict[str, Any]) -> dict[str, Any]:
        return slurm | {"time": _minutes(slurm["time"])} if "time" in slurm else slurm

    @property
    def asks_for_gpus(self) -> bool:
        options = self.slurm | (self.slurm.get("additional_parameters") or {})
        return any(v and "gpu" in (str(v) if k == "gres" else k) for k, v in options.items())

    @property
    def slurm_options(self) -> dict[str, Any]:
        extra = {"requeue": True} | (self.slurm.get("additional_parameters") or {})
        defaults = {"time": self.timeout_minutes, "array_parallelism": self.parallel_jobs}
        return {"job_name": "brokerjax", **defaults, **self.slurm, "additional_parameters": extra}


def read_profile(path: Path) -> Profile:
    return validate(Profile, read_yaml(path))
