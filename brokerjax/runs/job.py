"""What a launched job does. It must not import JAX before the process is configured."""

import os

import submitit

from brokerjax.runs.folder import Point
from brokerjax.runs.process import configure_process


class Job(submitit.helpers.Checkpointable):
    """When pre-empted or timed out it is queued again, and carries on from its checkpoints."""

    def __init__(self, environment: dict[str, str | None]) -> None:
        self.environment = environment  # None removes a variable

    def __call__(self, points: list[Point]) -> None:
        for name, value in self.environment.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        configure_process()
        from brokerjax.runs.execution import execute_all

        execute_all(points)
