"""Driving one batch of runs through the compiled loop, between checkpoints, to their results."""

import time
from collections.abc import Sequence

import jax
import numpy as np

from brokerjax.pytrees import take
from brokerjax.runs.hardware import Hardware
from brokerjax.runs.point import CLOCKS, OpenFolder
from brokerjax.runs.progress import STARTED, Show, announce
from brokerjax.runs.results import Trained, record_results
from brokerjax.runs.starts import with_its_scales, with_its_weights
from brokerjax.settings import Record
from brokerjax.store.arrays import fill, named_arrays
from brokerjax.training.batch import BatchLoop
from brokerjax.training.loop import RunState, Task

# Python regains control about this often. The length of a chunk changes no result.
_CHUNK_SECONDS = 1.0


class BatchTrainer:
    """Runs of one shape, each an open folder and a seed."""

    def __init__(
        self, runs: Sequence[tuple[OpenFolder, int]], loop: BatchLoop, hardware: Hardware
    ) -> None:
        self._runs, self._loop, self._hardware = runs, loop, hardware
        self._points = list(dict.fromkeys(point for point, _ in runs))
        self._config, self._schedule, loaded = runs[0][0].config, loop.schedule, runs[0][0].log
        self._tasks = [point.task._replace(seed=np.uint32(seed)) for point, seed in runs]
        for index, (point, seed) in enumerate(runs):
            if point.config.training.start_from is not None:
                self._tasks[index] = with_its_scales(
                    self._tasks[index], point.folder.start_file(seed)
                )
        self._log = None if loaded is None else loop.spread.share(loaded.log)

    def run(self, show: Show, compiling_since: float) -> None:
        tasks = self._loop.spread.place(self._tasks, self._loop.width)
        starts = self._starts(jax.device_get(self._loop.start(tasks, self._log)))
        states = self._resume(starts)
        self._charge("compile_seconds", compiling_since)
        batch = self._train(tasks, self._loop.spread.place(states, self._loop.width), show)
        show(self._schedule.updates, "scoring")
        trained = [
            Trained(*run, self._tasks[i], starts[i].best_policy, take(batch, i))
            for i, run in enumerate(self._runs)
        ]
        record_results(trained, self._hardware)

        for point in self._points:
            point.write_metrics(self._hardware)

    def _starts(self, fresh: RunState) -> list[RunState]:
        return [
            take(fresh, index)
            if point.config.training.start_from is None
            else with_its_weights(
                take(fresh, index), self._tasks[index], point.folder.start_file(seed)
            )
            for index, (point, seed) in enumerate(self._runs)
        ]

    def _resume(self, starts: Sequence[RunState]) -> list[RunState]:
        example = starts[0]

        names = [*named_arrays(example), *CLOCKS]
        for point in self._points:  # all its seeds are stored together, so under the same names
            for seed, arrays in point.states.items():
                point.states[seed] = {name: arrays[name] for name in names if name in arrays}
        for start, (point, seed) in zip(starts, self._runs, strict=True):
            if seed not in point.states:
                point.states[seed] = named_arrays(start) | dict.fromkeys(CLOCKS, np.zeros(()))
        return [fill(example, p.states[seed], p.folder.checkpoints) for p, seed in self._runs]

    def _keep(self, batch: RunState, leaving_out: tuple[str, ...] = ()) -> None:
        """Hand each run's part of `batch` to its point."""
        left_out: Record = dict.fromkeys(leaving_out)
        arrays = named_arrays(jax.device_get(batch._replace(**left_out)))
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

    def _train(self, tasks: Task, batch: RunState, show: Show) -> RunState:
        done, chunk, updates = self._next_update(batch), 1, self._schedule.updates
        show(done, STARTED)

        saved_at = time.perf_counter()
        try:
            while done < updates:
                began, stop = time.perf_counter(), min(done + chunk, updates)
                batch = self._loop.advance(tasks, batch, np.int32(done), np.int32(stop), self._log)
                jax.block_until_ready(batch)
                rate = (stop - done) / (time.perf_counter() - began)
                self._charge("train_seconds", began)
                # Weights and replay stay on the device until a checkpoint is due.
                self._keep(batch, leaving_out=("agent", "best_policy"))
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
        return jax.device_get(batch)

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
