"""The training loop, compiled for a batch of runs on a mesh."""

from functools import lru_cache, partial
from typing import Any

import jax
from jax.sharding import Mesh

from brokerjax.programs import Prepared, Program, Tuning
from brokerjax.rollout.logged import Log
from brokerjax.training.loop import (
    RunState,
    Schedule,
    Task,
    advance,
    start,
    start_without_metrics,
)
from brokerjax.training.sharding import as_placed, over_runs, with_empty_leaves_placed


class BatchLoop:
    """Tasks and states are stacked by run. The programs return them as lists of leaves."""

    def __init__(self, schedule: Schedule, mesh: Mesh, tuning: Tuning = "full") -> None:
        def started(task: Task, log: Log | None) -> Any:
            state = start(schedule, task, log)
            return jax.tree.leaves(state._replace(metric_sums={})), state.metric_sums

        def advanced(*arguments: Any) -> Any:
            return jax.tree.leaves(advance(schedule, *arguments))

        constants = (schedule, mesh.devices.shape, mesh.devices.flat[0].device_kind)
        first = over_runs(started, mesh, per_run=1, shared=1)
        self._start = Program(first, "start", *constants, tuning="some")
        loop = over_runs(advanced, mesh, per_run=2, shared=3, in_turn=schedule.takes_turns)
        self._advance = Program(loop, "advance", *constants, tuning=tuning)
        self._outline = jax.jit(jax.vmap(partial(start_without_metrics, schedule)))
        self._mesh = mesh

    def _as_state(self, tasks: Task, leaves: Any, metric_sums: Any) -> RunState:
        structure = jax.tree.structure(self._outline.eval_shape(tasks))
        state: RunState = jax.tree.unflatten(structure, leaves)
        return state._replace(metric_sums=metric_sums)

    def shapes(self, tasks: Task, log: Log | None) -> RunState:
        """Stand-ins for the batch's state. `start` begins to compile meanwhile."""
        return as_placed(self._mesh, self._as_state(tasks, *self._start.prepare(tasks, log).result))

    def prepare(self, tasks: Task, log: Log | None) -> Prepared:
        return self._advance.prepare(tasks, self.shapes(tasks, log), 0, 0, log)

    def start(self, tasks: Task, log: Log | None) -> RunState:
        return self._as_state(tasks, *with_empty_leaves_placed(self._mesh, self._start(tasks, log)))

    def advance(
        self, tasks: Task, states: RunState, first: int, stop: int, log: Log | None
    ) -> RunState:
        leaves = self._advance(tasks, states, first, stop, log)
        leaves = with_empty_leaves_placed(self._mesh, leaves)
        advanced: RunState = jax.tree.unflatten(jax.tree.structure(states), leaves)
        return advanced


batch_loop = lru_cache(maxsize=8)(BatchLoop)
