"""What a launched job does. It must not import JAX before the process is configured."""

import os
from pathlib import Path

import submitit

from brokerjax.config.loading import Flat, build_config
from brokerjax.runs.process import configure_process
from brokerjax.store.folder import RunPlan


class Job(submitit.helpers.Checkpointable):
    """When pre-empted or timed out it is queued again, and carries on from its checkpoints."""

    def __init__(self, environment: dict[str, str | None]) -> None:
        self.environment = environment  # None removes a variable

    def __call__(self, points: list[tuple[Flat, Path]]) -> None:
        for name, value in self.environment.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        configure_process()
        from brokerjax.runs.execution import execute_all

        execute_all([RunPlan(build_config(keys), path) for keys, path in points])
