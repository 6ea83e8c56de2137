"""What a launched job does. It must not import JAX before the process is configured."""

import os
import signal
from pathlib import Path
from typing import Any

import submitit

from brokerjax.compute.process import configure_process
from brokerjax.config.building import build_config
from brokerjax.config.sources import Flat
from brokerjax.store.folder import RunPlan

# Slurm ends or pre-empts a job with the first. submitit asks for the second before a time limit.
_SIGNALS = (signal.SIGTERM, signal.SIGUSR2)


class _Stopped(KeyboardInterrupt):
    """Training answers it with a checkpoint."""


def _stop(number: int, _: Any) -> None:
    for each in _SIGNALS:  # another must not cut the checkpoint short
        signal.signal(each, signal.SIG_IGN)
    raise _Stopped(number)


class Job(submitit.helpers.Checkpointable):
    """Any stop leaves a checkpoint first. Only then does it ask to be queued again."""

    def __init__(self, environment: dict[str, str | None], diagnose: bool) -> None:
        self.environment, self.diagnose = environment, diagnose  # None removes a variable

    def __call__(self, points: list[tuple[Flat, Path]]) -> None:
        for name, value in self.environment.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        configure_process()
        requeue: Any = signal.getsignal(signal.SIGUSR2)
        try:
            for number in _SIGNALS:
                signal.signal(number, _stop)
            from brokerjax.runs.execution import execute_all

            execute_all([RunPlan(build_config(keys), path) for keys, path in points], self.diagnose)
        except _Stopped as stop:
            if stop.args == (signal.SIGUSR2,):
                requeue(signal.SIGUSR2, None)
            raise SystemExit(128 + signal.SIGTERM) from None
