"""A run folder: one config and any number of its seeds. docs/runs.md has the formats."""

import shlex
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from brokerjax import user_code
from brokerjax.config.building import build_config, code_of, differences, identity
from brokerjax.config.names import GAMES, code_named
from brokerjax.config.schema import Config, EngineName
from brokerjax.config.sources import Flat, flatten
from brokerjax.config.validation import validate
from brokerjax.errors import InputError
from brokerjax.settings import Record
from brokerjax.store.files import (
    exclusive,
    read_document,
    refuse_foreign_folder,
    to_json,
    write_atomically,
    write_document,
)
from brokerjax.store.migrations import FORMAT_VERSION
from brokerjax.store.outline import acting_config, outline_of


class _Run(BaseModel):
    seed: int
    status: str
    transitions: int
    test: Record
    curve: Record
    timing: Record


class _Runs(BaseModel):
    runs: list[_Run]


def status_of(runs: Sequence[Record], seeds: Sequence[int]) -> str:
    if not {run["seed"] for run in runs} >= set(seeds):
        return "running"
    return "done" if all(run["status"] == "done" for run in runs) else "diverged"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def config_file(self) -> Path:
        return self.path / "config.json"

    @property
    def metrics_file(self) -> Path:
        return self.path / "metrics.json"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def diagnosis_file(self) -> Path:
        return self.path / "diagnosis.json"

    @property
    def log_file(self) -> Path:
        return self.path / "log.json"

    def log(self) -> Record | None:
        """What is known of the log that an offline agent learnt from."""
        return read_document(self.log_file) if self.log_file.exists() else None

    def refuse_other_log(self, description: Record) -> None:
        if (stored := self.log()) and stored["sha256"] != description["sha256"]:
            raise InputError(
                f"{self.path} was trained on a log with other content than data.path now has. "
                "Restore that log or choose another --out."
            )

    def policy_file(self, seed: int) -> Path:
        return self.path / "policies" / f"seed-{seed}.npz"

    def start_file(self, seed: int) -> Path:
        return self.path / "start" / f"seed-{seed}.npz"

    @property
    def start_record_file(self) -> Path:
        return self.path / "start" / "source.json"

    def started_from(self) -> Record | None:
        return read_document(self.start_record_file) if self.start_record_file.exists() else None

    def keys(self) -> Flat:
        """The stored config, read without importing anything."""
        if not self.config_file.is_file():
            raise InputError(
                f"{self.path} is not a run folder: it has no config.json. Give the --out of "
                "`brokerjax train`, or one point's folder in a sweep."
            )
        return flatten(read_document(self.config_file, "config")["config"])

    def config(self) -> Config:
        keys = self.keys()
        self.refuse_unnamed_code(code_named(keys, with_pieces=False))
        return build_config(keys)

    def outline(self) -> Record | None:
        """Of a user's game, if the policy can do without its code."""
        return self._noted("outline")

    def config_for_acting(self) -> Config:
        keys, outline = self.keys(), self.outline()
        needed = keys if outline is None else keys | {"game.name": None}
        self.refuse_unnamed_code(code_named(needed, with_pieces=False))
        return acting_config(keys, outline)

    def holds(self, config: Config) -> bool:
        try:
            return not differences(identity(self.keys()), identity(config))
        except InputError:
            return False

    def admit(self, config: Config) -> Config:
        """`config` with the seeds already stored here put first. Refuses any other change."""
        refuse_foreign_folder(self.path, self.config_file.name)
        if not self.config_file.exists():
            return config
        stored = self.keys()
        if changed := differences(identity(stored), identity(config)):
            raise InputError(
                f"{self.path} holds a run with another config: {'; '.join(changed)}. "
                "Choose another --out, or carry that run on from its own config: "
                + shlex.join(["brokerjax", "train", str(self.config_file), "--out", str(self.path)])
            )
        seeds = tuple(dict.fromkeys([*stored.get("seeds", ()), *config.seeds]))
        return config.model_copy(update={"seeds": seeds})

    def engine(self) -> EngineName | None:
        """The one that training began with."""
        return self._noted("engine")

    def is_exact_only(self) -> bool:
        """Whether it began in a release that had no numerical answers."""
        return bool(self._noted("exact_only"))

    def _noted(self, key: str) -> Any:
        return read_document(self.config_file).get(key) if self.config_file.exists() else None

    def refuse_other_code(self, references: tuple[str, ...]) -> None:
        if edited := user_code.changed(self.code_digests(), references):
            raise InputError(
                f"{edited[0]} is not the code that {self.path} was trained with: it is missing, or "
                "it or a file that it imports has changed. Restore it, or train in another folder."
            )

    def refuse_unnamed_code(self, references: tuple[str, ...]) -> None:
        """Call before importing code that this folder names, and the user has not."""
        self.refuse_other_code(references)
        user_code.refuse_unnamed(references, self.path)

    def fingerprint(self) -> Record | None:
        """Of what a user's game computed when training began."""
        return self._noted("fingerprint")

    def code_digests(self) -> user_code.Digests:
        return self._noted("code") or {}

    def write_config(
        self, config: Config, engine: EngineName | None, fingerprint: Record | None
    ) -> None:
        # Digests stay as first recorded, and a config that never trained has run no code.
        code = {name: user_code.version(name) for name in code_of(config) if engine}
        stands_alone = config.game.name not in GAMES and not config.agent.uses_reference
        noted = {
            "engine": engine,
            "exact_only": self.is_exact_only(),
            "code": code | self.code_digests(),
            "fingerprint": self.fingerprint() or fingerprint,
            "outline": outline_of(config.game) if engine and stands_alone else None,
        }
        write_document(self.config_file, {"config": config.model_dump(mode="json"), **noted})

    def metrics(self) -> Record:
        if not self.metrics_file.exists():
            self.config()
            raise InputError(f"{self.path} has no results yet. Run its command again to finish.")
        try:
            metrics = read_document(self.metrics_file, "status", "config", "runs", "summary")
            validate(_Runs, {"runs": metrics["runs"]})
        except InputError as error:
            raise InputError(
                f"{error} If {self.metrics_file} is damaged, delete it and run its command again: "
                "the results are then rebuilt from the checkpoint."
            ) from None
        return metrics

    def results(self) -> dict[int, Record]:
        """The entry in metrics.json of each seed that has ended, well or by diverging."""
        runs = self.metrics()["runs"] if self.metrics_file.exists() else []
        return {run["seed"]: run for run in runs}

    def _has_policy(self, seed: int) -> bool:
        try:
            with zipfile.ZipFile(self.policy_file(seed)) as archive:
                return archive.testzip() is None
        except (OSError, zipfile.BadZipFile):
            return False

    def finished_seeds(self) -> set[int]:
        """A seed whose policy is lost counts as unfinished, so that training restores it."""
        results = self.results()
        return {s for s in results if results[s]["status"] != "done" or self._has_policy(s)}

    def trained_seeds(self) -> list[int]:
        seeds = [run["seed"] for run in self.metrics()["runs"] if run["status"] == "done"]
        if not seeds:
            raise InputError(f"No seed in {self.path} has finished training without diverging.")
        return seeds

    def diagnosis(self) -> Record | None:
        """The stored diagnosis, unless seeds have been added since."""
        if not self.diagnosis_file.exists():
            return None
        stored = read_document(self.diagnosis_file)
        return stored if [run["seed"] for run in stored["runs"]] == self.trained_seeds() else None

    def write_progress(self, rows: list[Record], append: bool) -> None:
        lines = (to_json({"format_version": FORMAT_VERSION, **row}, indent=None) for row in rows)
        path, content = self.path / "progress.jsonl", "".join(lines).encode()
        if append:
            with path.open("ab") as stream:
                stream.write(content)
        else:
            write_atomically(path, content)


@dataclass(frozen=True)
class RunPlan:
    """A config and the folder that it is to be trained in."""

    config: Config
    path: Path

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.path)

    def is_finished(self) -> bool:
        return self.folder.finished_seeds() >= set(self.config.seeds)

    def clear_failure(self) -> None:
        """A failure to add seeds is over once a command no longer asks for them."""
        folder = self.folder
        if self.is_finished() and (metrics := folder.metrics())["status"] == "failed":
            del metrics["error"]
            config = metrics["config"] | {"seeds": self.config.seeds}
            status = status_of(metrics["runs"], self.config.seeds)
            with exclusive(self.path):
                write_document(folder.metrics_file, metrics | {"status": status, "config": config})

    def settled_seeds(self) -> set[int]:
        """Seeds scored in format 1 are scored again before others join their mean."""
        finished, results = self.folder.finished_seeds(), self.folder.results()
        if finished >= set(self.config.seeds):
            return finished
        return {seed for seed in finished if "scored_in_format" not in results[seed]}
