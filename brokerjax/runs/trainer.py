"""Driving one batch of runs through the compiled loop, between checkpoints, to their results."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from brokerjax.evaluation.offline import against_log
from brokerjax.evaluation.statistics import summarise_paths
from brokerjax.programs import background
from brokerjax.pytrees import take
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.randomness import Stream, stream_key
from brokerjax.runs.arrays import checkpointer, fill, named_arrays, write_policy
from brokerjax.runs.assembly import task_of
from brokerjax.runs.folder import Record
from brokerjax.runs.hardware import Hardware
from brokerjax.runs.offline import load_log
from brokerjax.runs.point import OpenPoint
from brokerjax.runs.progress import STARTED, announce, progress_bar
from brokerjax.runs.scoring import frozen_scores, prepare_scoring, score_all
from brokerjax.training.batch import batch_loop
from brokerjax.training.loop import RunState, Task
from brokerjax.training.sharding import place, share

# Python regains control about this often. The length of a chunk changes no result.
_CHUNK_SECONDS = 1.0
_CLOCKS = ("compile_seconds", "train_seconds")


class OpenRun(NamedTuple):
    point: OpenPoint
    seed: int


class _Choice(NamedTuple):
    policy: Policy
    update: int
    validation_payoff: float


class BatchTrainer:
    """Runs of one shape. `width` pads the batch, so that a shorter last one is not recompiled."""

    def __init__(self, runs: Sequence[OpenRun], width: int, hardware: Hardware) -> None:
        self._runs, self._hardware = runs, hardware
        self._points = list(dict.fromkeys(run.point for run in runs))
        self._config, self._schedule = self._points[0].config, self._points[0].schedule
        self._mesh, self._width = hardware.training_mesh(self._config, width), width
        self._loop = batch_loop(self._schedule, self._mesh)
        tasks = {point: task_of(point.config) for point in self._points}
        self._tasks = [tasks[run.point]._replace(seed=np.uint32(run.seed)) for run in runs]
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
        states = []
        for index, (point, seed) in enumerate(self._runs):
            state = take(fresh, index)
            if seed in point.states:
                state = fill(state, point.states[seed], point.folder.checkpoints)
            else:
                point.states[seed] = named_arrays(state) | dict.fromkeys(_CLOCKS, np.zeros(()))
            states.append(state)
        return states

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
        example = (self._tasks[0].market, states[0].best_policy)
        prepare_scoring(example, len(states), self._config, self._hardware)
        background.submit(checkpointer)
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
                self._keep(batch._replace(agent=None, best_policy=None))  # type: ignore[arg-type]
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
        has_answer = all(point.config.game.has_answer for point in self._points)
        name, curves = (
            ("LQ loss", batch.validation_losses)
            if has_answer
            else ("payoff", batch.validation_payoffs)
        )
        latest = np.asarray(curves)[: len(self._runs)][live, period]
        return f"{rate:,.0f} transitions/s, {name} {np.median(latest):.3g}"

    def _choose(self, states: dict[int, RunState]) -> dict[int, _Choice]:
        """Each run's last policy or its best so far, whichever earns more on many more paths.

        An offline run keeps its last, since a desk would have no simulator to choose with.
        """
        candidates: list[tuple[int, Policy, int]] = []
        for index, state in states.items():
            last = self._tasks[index].agent.policy(state.agent)
            candidates.append((index, last, int(state.updates_done)))
            if self._log is None and 0 < state.best_update < state.updates_done:
                candidates.append((index, state.best_policy, int(state.best_update)))
        entries = [(self._tasks[index].market, policy) for index, policy, _ in candidates]
        scores = score_all(entries, Stream.VALIDATION, self._config, self._hardware)
        chosen: dict[int, _Choice] = {}
        for (index, policy, update), score in zip(candidates, scores, strict=True):
            payoff = float(score["payoff"].mean(dtype=np.float64))
            if np.isfinite(payoff) and (index not in chosen or payoff > chosen[index][2]):
                chosen[index] = _Choice(policy, update, payoff)
        return chosen

    def _finish(self, states: list[RunState]) -> None:
        chosen = self._choose({i: state for i, state in enumerate(states) if not state.diverged})
        entries = [(self._tasks[index].market, choice.policy) for index, choice in chosen.items()]
        scores = score_all(entries, Stream.TEST, self._config, self._hardware)
        frozen = {p: frozen_scores(p.config, p.config, self._hardware) for p in self._points}
        tests = {
            index: summarise_paths(by_path | frozen[self._runs[index].point])
            for index, by_path in zip(chosen, scores, strict=True)
        }
        for index, (point, seed) in enumerate(self._runs):
            result = self._result(point, seed, states[index])
            if index in chosen and np.isfinite(tests[index]["payoff"]):
                policy, update, payoff = chosen[index]
                write_policy(point.folder.policy_file(seed), policy)
                test = tests[index] | self._offline_measures(index, policy, tests[index])
                result |= {"status": "done", "test": test}
                result |= {"chosen_update": update, "validation_payoff": payoff}
            point.results[seed] = result
        for point in self._points:
            point.write_metrics(self._hardware)

    def _offline_measures(self, index: int, policy: Policy, test: Record) -> Record:
        if self._log is None:
            return {}
        market, key = self._tasks[index].market, stream_key(Stream.TEST, self._schedule.path_seed)
        log = jax.tree.map(lambda leaf: leaf.addressable_data(0), self._log)
        measures = jax.device_get(against_log(market, policy, log, key))
        return measures | {"true_value": market.reference.value - test["lq_loss"]}

    @staticmethod
    def _result(point: OpenPoint, seed: int, state: RunState) -> Record:
        """A run's entry in metrics.json, as it stays if the run has diverged."""
        return {
            "seed": seed,
            "status": "diverged",
            "transitions": int(state.updates_done) * point.config.transitions_per_update,
            "test": dict.fromkeys(["payoff", "lq_loss", "action_rmse"]),
            "chosen_update": None,
            "validation_payoff": None,
            "engine": point.schedule.engine.name,
            "fallbacks": int(np.sum(state.metric_sums.get("fallbacks", 0))),
            "exploration_cost": np.sum(state.exploration_costs, dtype=np.float64),
            "curve": point.curve(seed),
            "timing": {clock: float(point.states[seed][clock]) for clock in _CLOCKS},
        }
