"""One config at work in its folder: what it has stored, and what it stores next."""

from typing import Any

import numpy as np

from brokerjax.config.schema import Config
from brokerjax.evaluation.statistics import summarise_seeds
from brokerjax.exact.answers import LinearAnswer
from brokerjax.exact.solution import problem_of
from brokerjax.logs.loading import load_log
from brokerjax.runs.hardware import Hardware
from brokerjax.runs.scoring import baselines
from brokerjax.runs.starts import copy_start
from brokerjax.store.arrays import Arrays, read_checkpoint, write_checkpoint
from brokerjax.store.curves import curve_of, progress_rows, write_tensorboard
from brokerjax.store.files import write_document
from brokerjax.store.folder import Record, RunFolder, RunPlan
from brokerjax.training.loop import Schedule

CLOCKS = ("compile_seconds", "train_seconds")


class OpenFolder:
    """A point whose folder this process has locked."""

    def __init__(self, point: RunPlan, schedule: Schedule) -> None:
        self.folder, self.schedule = point.folder, schedule
        self.config = self.folder.admit(point.config)
        self.folder.write_config(self.config, schedule.engine.name)
        copy_start(RunPlan(self.config, point.path))
        if loaded := load_log(self.config):
            self.folder.refuse_other_log(loaded.description)
            write_document(self.folder.log_file, loaded.description)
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
        answer = problem_of(self.config.game).answer
        unknown = [] if isinstance(answer, LinearAnswer) else ["validation_lq_loss"]
        unknown += ["validation_regret", "exploration_cost"] if answer is None else []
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
        done = [run for run in runs if run["status"] == "done"]
        status = "done" if len(done) == len(runs) else "diverged"
        seconds = sum(run["timing"]["train_seconds"] for run in runs)
        transitions = sum(run["transitions"] for run in runs)
        document = {
            "status": status if len(runs) == len(self.config.seeds) else "running",
            **header(self.config, self.folder, hardware),
            **baselines(self.config, hardware),
            "log": self.folder.log(),
            "runs": runs,
            "summary": _summary(runs, self.config),
            "timing": {
                "compile_seconds": sum(run["timing"]["compile_seconds"] for run in runs),
                "train_seconds": seconds,
                "transitions_per_second": transitions / seconds if seconds else None,
            },
        }
        write_document(self.folder.metrics_file, document)


def header(config: Config, folder: RunFolder, hardware: Hardware) -> Record:
    start = folder.started_from()
    return {
        "config": config.model_dump(mode="json"),
        "environment": hardware.environment(),
        "uses_reference": config.agent.uses_reference or bool(start and start["uses_reference"]),
        "uses_model": config.agent.uses_model or bool(start and start["uses_model"]),
        "started_from": start,
        "uses_hint": config.agent.uses_hint,
    }


def _measures(run: Record) -> Record:
    """What the summary describes, in the form of a test."""
    test, last = run["test"], run.get("last_test") or {}
    own = {name: run[name] for name in ("validation_payoff", "exploration_cost")}
    intervals = {"validation_payoff": run.get("validation_payoff_ci95") or [None, None]}
    for name in ("payoff", "regret", "lq_loss") if last and run["selection_transitions"] else ():
        own[f"last_{name}"], intervals[f"last_{name}"] = last[name], last["ci95"][name]
    return test | own | {"ci95": test["ci95"] | intervals}


def _summary(runs: list[Record], config: Config) -> Record:
    measures = [_measures(run) for run in runs if run["status"] == "done"]
    counts = {"seeds": len(runs), "diverged": len(runs) - len(measures)}
    return summarise_seeds(measures, learns=config.updates > 0) | counts


def record_failure(point: RunPlan, error: Exception, hardware: Hardware) -> None:
    """Mark a locked point as failed, keeping the results of any seeds that did finish."""
    folder = point.folder
    config = folder.admit(point.config)
    folder.write_config(config, folder.engine())
    nothing_yet: dict[str, Any] = {
        "reference": None,
        "baselines": None,
        "runs": [],
        "summary": _summary([], config),
        "timing": dict.fromkeys(["compile_seconds", "train_seconds", "transitions_per_second"]),
    }
    stored = folder.metrics() if folder.metrics_file.exists() else nothing_yet
    failure = {"status": "failed", "error": str(error), **header(config, folder, hardware)}
    write_document(folder.metrics_file, stored | failure)
