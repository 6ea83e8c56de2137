"""Driving one batch of runs through the compiled loop, between checkpoints, to their results."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from brokerjax.logs.loading import load_log
from brokerjax.pytrees import take
from brokerjax.runs.assembly import task_of
from brokerjax.runs.hardware import Hardware
from brokerjax.runs.point import CLOCKS, OpenFolder
from brokerjax.runs.progress import STARTED, announce, progress_bar
from brokerjax.runs.results import Trained, record_results
from brokerjax.runs.scoring import prepare_rules, prepare_scoring
from brokerjax.runs.starts import with_its_scales, with_its_weights
from brokerjax.store.arrays import fill, named_arrays
from brokerjax.training.batch import batch_loop
from brokerjax.training.loop import RunState, Task
from brokerjax.training.sharding import place, share

# Python regains control about this often. The length of a chunk changes no result.
_CHUNK_SECONDS = 1.0


class OpenRun(NamedTuple):
    point: OpenFolder
    seed: int


class BatchTrainer:
    """Runs of one shape. `width` pads the batch, so that a shorter last one is not recompiled."""

    def __init__(self, runs: Sequence[OpenRun], width: int, hardware: Hardware) -> None:
        self._runs, self._hardware = runs, hardware
        self._points = list(dict.fromkeys(run.point for run in runs))
        self._config, self._schedule = self._points[0].config, self._points[0].schedule
        self._mesh, self._width = hardware.training_mesh(self._config, width), width
        self._loop = batch_loop(self._schedule, self._mesh, hardware.tuning(self._config, width))
        tasks = {point: task_of(point.config) for point in self._points}
        self._tasks = []
        for point, seed in runs:
            task = tasks[point]._replace(seed=np.uint32(seed))
            if point.config.training.start_from is not None:
                task = with_its_scales(task, point.folder.start_file(seed))
            self._tasks.append(task)
        loaded = load_log(self._config)
        self._log = None if loaded is None else share(self._mesh, loaded.log)

    def run(self, label: str) -> None:
        with progress_bar(label, self._schedule.updates) as show:
            states = self._train(show)
            show(self._schedule.updates, "scoring")
            self._finish(states)

    def _place(self, trees: list[Any]) -> Any:
        return place(self._mesh, trees + trees[-1:] * (self._width - len(trees)))

    def _resume(self, fresh: RunState) -> list[RunState]:
        for index, (point, seed) in enumerate(self._runs):
            if seed not in point.states:
                start = take(fresh, index)
                if point.config.training.start_from is not None:
                    start = with_its_weights(
                        start, self._tasks[index], point.folder.start_file(seed)
                    )
                point.states[seed] = named_arrays(start) | dict.fromkeys(CLOCKS, np.zeros(()))
        example = take(fresh, 0)
        names = [*named_arrays(example), *CLOCKS]
        for point in self._points:  # an earlier release stored some arrays that are now unused
            for seed, arrays in point.states.items():
                point.states[seed] = {name: arrays[name] for name in names if name in arrays}
        return [fill(example, p.states[seed], p.folder.checkpoints) for p, seed in self._runs]

    def _keep(self, batch: RunState) -> None:
        """Hand each run's part of `batch` to its point."""
        arrays = named_arrays(jax.device_get(batch))
        for index, (point, seed) in enumerate(self._runs):
            point.states[seed] = point.states[seed] | take(arrays, (index, ...))

    def _charge(self, clock: str, since: float) -> None:
        each = (time.perf_counter() - since) / len(self._runs)
        for point, seed in self._runs:
            point.states[seed][clock] = np.asarray(point.states[seed][clock] + each)

    def _checkpoint(self, batch: RunState) -> None:
        self._keep(batch)
        for point in self._points:
            point.save_checkpoint()

    def _next_update(self, batch: RunState) -> int:
        live = ~np.asarray(batch.diverged)
        return int(np.min(np.asarray(batch.updates_done)[live], initial=self._schedule.updates))

    def _compile(self, tasks: Task) -> RunState:
        """The batch's state. What is needed only afterwards gets ready meanwhile."""
        if self._schedule.updates:
            loop = self._loop.prepare(tasks, self._log)
        states = self._resume(jax.device_get(self._loop.start(tasks, self._log)))
        example = (self._config.game, states[0].best_policy)
        prepare_scoring(example, len(states), self._config, self._hardware)
        prepare_rules(self._config, self._hardware)
        if self._schedule.updates:
            loop.executable.result()
        return self._place(states)

    def _train(self, show: Any) -> list[RunState]:
        began, updates = time.perf_counter(), self._schedule.updates
        tasks = self._place(self._tasks)
        show(0, "compiling")
        batch = self._compile(tasks)
        done, chunk = self._next_update(batch), 1
        self._charge("compile_seconds", began)
        show(done, STARTED)

        saved_at = time.perf_counter()
        try:
            while done < updates:
                began, stop = time.perf_counter(), min(done + chunk, updates)
                batch = jax.block_until_ready(
                    self._loop.advance(tasks, batch, done, stop, self._log)
                )
                rate = (stop - done) / (time.perf_counter() - began)
                self._charge("train_seconds", began)
                # Weights and replay stay on the device until a checkpoint is due.
                self._keep(batch._replace(agent=None, best_policy=None))
                done = self._next_update(batch)
                chunk = int(np.clip(rate * _CHUNK_SECONDS, 1, 4 * chunk))
                for point in self._points:
                    point.log_progress()
                show(done, self._status(batch, done, rate))
                interval = self._config.training.checkpoint_seconds
                if done < updates and time.perf_counter() - saved_at >= interval:
                    self._checkpoint(batch)
                    saved_at = time.perf_counter()
        except (KeyboardInterrupt, SystemExit):  # a signal, or submitit requeueing the job
            self._checkpoint(batch)
            announce("Stopped at a checkpoint. The same command carries on from it.")
            raise
        self._checkpoint(batch)
        batch = jax.device_get(batch)
        return [take(batch, index) for index in range(len(self._runs))]

    def _status(self, batch: RunState, done: int, updates_per_second: float) -> str:
        rate = updates_per_second * self._config.transitions_per_update * len(self._runs)
        live = ~np.asarray(batch.diverged)[: len(self._runs)]
        period = self._schedule.period_of(done) - 1
        if period < 0 or not live.any():
            return f"{rate:,.0f} transitions/s"
        has_answer = self._tasks[0].problem.answer is not None
        name, curves = (
            ("regret", batch.validation_losses)
            if has_answer
            else ("payoff", batch.validation_payoffs)
        )
        latest = np.asarray(curves)[: len(self._runs)][live, period]
        return f"{rate:,.0f} transitions/s, {name} {np.median(latest):.3g}"

    def _finish(self, states: list[RunState]) -> None:
        own = zip(self._runs, self._tasks, states, strict=True)
        log = jax.tree.map(lambda leaf: leaf.addressable_data(0), self._log)
        record_results(
            [Trained(*run, task, state) for run, task, state in own], self._hardware, log
        )
        for point in self._points:
            point.write_metrics(self._hardware)
