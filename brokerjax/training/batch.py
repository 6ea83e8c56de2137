"""The training loop, compiled for a batch of runs."""

from typing import NamedTuple

import numpy as np

from brokerjax.compute.programs import Prepared, Program, program
from brokerjax.compute.sharding import Spread
from brokerjax.rollout.logged import Log
from brokerjax.training.loop import RunState, Schedule, Task, advance, start


class BatchLoop(NamedTuple):
    """Its programs take tasks and states that are stacked by run, `width` at a time."""

    schedule: Schedule
    spread: Spread
    width: int
    brief: bool = False

    @property
    def start(self) -> Program[RunState]:
        return program(start, self.schedule, spread=self.spread, brief=True)

    @property
    def advance(self) -> Program[RunState]:
        spread = self.spread._replace(stacked=2)
        return program(advance, self.schedule, spread=spread, brief=self.brief)

    def prepare(self, example: Task, log: Log | None) -> Prepared:
        """Begin to compile it for such tasks. An agent that never updates needs only its start."""
        tasks = self.spread.shapes(example, self.width)
        started = self.start.prepare(tasks, log)
        if not self.schedule.updates:
            return started
        return self.advance.prepare(tasks, started.result, np.int32(0), np.int32(0), log)
