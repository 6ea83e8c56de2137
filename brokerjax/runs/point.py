"""One config at work in its folder: what it has stored, and what it stores next."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from brokerjax.config.schema import Config
from brokerjax.exact.answers import LinearAnswer
from brokerjax.runs.assembly import task_of
from brokerjax.runs.fingerprints import fingerprint
from brokerjax.runs.hardware import Hardware
from brokerjax.runs.judge import Judge, judge_of
from brokerjax.runs.logs import LoadedLog, load_log
from brokerjax.runs.records import Rules, header, results_of, summary_of
from brokerjax.runs.starts import check_start, copy_start
from brokerjax.settings import Record
from brokerjax.store.arrays import Arrays, read_checkpoint, write_checkpoint
from brokerjax.store.curves import curve_of, progress_rows, write_tensorboard
from brokerjax.store.files import write_document
from brokerjax.store.folder import RunFolder, RunPlan, status_of
from brokerjax.training.loop import Schedule, Task

CLOCKS = ("compile_seconds", "train_seconds")


@dataclass(frozen=True, eq=False)
class Point:
    """A plan that has been checked, with all that training it takes."""

    plan: RunPlan
    config: Config
    folder: RunFolder
    judge: Judge
    task: Task
    log: LoadedLog | None

    @classmethod
    def checked(cls, plan: RunPlan) -> Self:
        judge = judge_of(plan.config, plan.folder)
        task, log = task_of(plan.config, judge), load_log(plan.config)
        check_start(plan, task)
        if log is not None:
            plan.folder.refuse_other_log(log.description)
        return cls(plan, plan.config, plan.folder, judge, task, log)


class OpenFolder:
    """A point whose folder this process has locked."""

    def __init__(self, point: Point, schedule: Schedule, rules: Rules) -> None:
        self.folder, self.task, self.log = point.folder, point.task, point.log
        self.judge, self.schedule, self.rules = point.judge, schedule, rules
        self.config = self.folder.admit(point.config)  # another process may have added seeds
        self.folder.write_config(self.config, schedule.engine.name, fingerprint(self.config.game))
        copy_start(RunPlan(self.config, self.folder.path))
        if self.log is not None:
            write_document(self.folder.log_file, self.log.description)
        self.results = self.folder.results()
        self.states: dict[int, Arrays] = read_checkpoint(self.folder.checkpoints)
        self._periods_logged: dict[int, int] = {}
        # Rows that were logged after the last checkpoint are about to be computed again.
        self.log_progress(append=False)
        if self.results:  # so that a crash cannot leave it saying that all seeds are done
            running = {"status": "running", "config": self.config.model_dump(mode="json")}
            write_document(self.folder.metrics_file, self.folder.metrics() | running)

    def curve(self, seed: int) -> dict[str, np.ndarray]:
        curve = curve_of(self.states[seed], self.schedule, self.config.transitions_per_update)
        answer = self.task.problem.answer
        unknown = [] if isinstance(answer, LinearAnswer) else ["validation_lq_loss"]
        unknown += ["validation_regret"] * (answer is None)
        unknown += ["exploration_cost"] * (self.task.training_problem.answer is None)
        return curve | {name: np.full(len(curve[name]), None) for name in unknown}

    def record(self, result: Record) -> None:
        """A result that an earlier release scored is kept beside the new one."""
        earlier = self.results.get(result["seed"], {})
        if "scored_in_format" in earlier:
            result = result | {"format_1_test": earlier["test"]}
        self.results[result["seed"]] = result

    def log_progress(self, append: bool = True) -> None:
        curves = {seed: run["curve"] for seed, run in self.results.items()}
        curves |= {seed: self.curve(seed) for seed in self.states if seed not in curves}
        rows = []
        for seed, curve in curves.items():
            rows += progress_rows(seed, curve)[self._periods_logged.get(seed, 0) :]
            self._periods_logged[seed] = len(curve["update"])
        if rows or not append:
            self.folder.write_progress(rows, append)
            if self.config.logging.tensorboard:
                write_tensorboard(self.folder.path / "tensorboard", rows)

    def save_checkpoint(self) -> None:
        write_checkpoint(self.folder.checkpoints, self.states)

    def write_metrics(self, hardware: Hardware) -> None:
        runs = [self.results[seed] for seed in self.config.seeds if seed in self.results]
        found = results_of(runs, self.rules, self.judge, self.config.updates > 0)
        if found["answer_withheld"]:
            self.results, self._periods_logged = {run["seed"]: run for run in found["runs"]}, {}
            self.log_progress(append=False)

        seconds = sum(run["timing"]["train_seconds"] for run in runs)
        transitions = sum(run["transitions"] for run in runs)
        document = {
            "status": status_of(runs, self.config.seeds),
            **header(self.config, self.folder, hardware),
            "log": self.folder.log(),
            **found,
            "timing": {
                "compile_seconds": sum(run["timing"]["compile_seconds"] for run in runs),
                "train_seconds": seconds,
                "transitions_per_second": transitions / seconds if seconds else None,
            },
        }
        write_document(self.folder.metrics_file, document)


def record_failure(plan: RunPlan, error: Exception, hardware: Hardware) -> None:
    """Mark a locked point as failed, keeping the results of any seeds that did finish."""
    folder = plan.folder
    config = folder.admit(plan.config)
    if not folder.config_file.exists():  # a seed that never began does not join the stored ones
        folder.write_config(config, None, None)
    nothing_yet: Record = {
        **dict.fromkeys(["answer_withheld", "reference", "baselines"]),
        "runs": [],
        "summary": summary_of([], learns=True),
        "payoff_over": {},
        "timing": dict.fromkeys(["compile_seconds", "train_seconds", "transitions_per_second"]),
    }
    stored = folder.metrics() if folder.metrics_file.exists() else nothing_yet
    failure = {"status": "failed", "error": str(error), **header(config, folder, hardware)}
    write_document(folder.metrics_file, stored | failure)
