"""The commands as Python calls. Each returns what its command prints with `--json`.

A config is a preset's name, a file or a mapping. Overrides are `"key=value"` strings or mappings.
JAX is imported only once the input has been checked, so that a mistake is reported at once.
"""

import glob
import hashlib
import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from brokerjax.logs.schema import is_parquet
from brokerjax.runs.config import Config
from brokerjax.runs.files import plain, refuse_existing_file
from brokerjax.runs.folder import Point, Record, RunFolder
from brokerjax.runs.loading import (
    JUDGING_KEYS,
    Override,
    Source,
    describe_presets,
    identity,
    load_config,
    read_overrides,
    refuse_other_keys,
    trainable,
)

if TYPE_CHECKING:
    from brokerjax.runs.saved import LoadedPolicy

Location = str | PathLike[str]


def presets() -> dict[str, str]:
    """The name and description of every preset."""
    return describe_presets()


def solve(config: Source | None = None, *overrides: Override) -> Record:
    """The game's value, both players' gains and the grid check."""
    resolved = load_config(config, overrides)
    from brokerjax.runs.answer import answer_key

    return plain(answer_key(resolved))


def default_folder(source: Source | None, config: Config) -> Path:
    """runs/NAME-HASH: the same config always maps to the same folder, and no other does.

    The hash changes when a release adds a key, so the folders that exist are searched first.
    """
    name = Path(source).stem if isinstance(source, str | PathLike) else "default"
    digest = hashlib.sha256(json.dumps(identity(config), sort_keys=True).encode()).hexdigest()
    own = Path("runs", f"{name}-{digest[:8]}")
    others = () if own.exists() else sorted(own.parent.glob(glob.escape(name) + "-" + "?" * 8))
    return next((path for path in others if RunFolder(path).holds(config)), own)


def train(
    config: Source | None = None, *overrides: Override, out: Location | None = None
) -> Record:
    """Train every seed, or carry on where `out` left off. Returns the content of metrics.json."""
    resolved = trainable(load_config(config, overrides))
    folder = RunFolder(default_folder(config, resolved) if out is None else Path(out))
    folder.admit(resolved)
    from brokerjax.runs.execution import execute_alone

    execute_alone(Point(resolved, folder.path))
    return folder.metrics()


def evaluate(folder: Location, *overrides: Override) -> Record:
    """Score a run's saved policies on more paths or in another market. Changes no file."""
    changes = read_overrides(overrides)
    from brokerjax.runs import judging

    return plain(judging.evaluate(RunFolder(Path(folder)), changes))


def compare(first: Location, second: Location, *overrides: Override) -> Record:
    """The first run's results less the second's, on common paths."""
    changes = read_overrides(overrides)
    from brokerjax.runs import judging

    return plain(judging.compare(RunFolder(Path(first)), RunFolder(Path(second)), changes))


def diagnose(
    folder: Location, *, states: int = 120, gap: float | None = None, rollouts: int = 8
) -> Record:
    """Test whether each seed's critic can rank two actions `gap` apart (None: by the game)."""
    from brokerjax.runs import diagnosis

    return plain(diagnosis.diagnose(RunFolder(Path(folder)), states, gap, rollouts))


def _patterns(only: Sequence[str]) -> Sequence[str]:
    return [only] if isinstance(only, str) else list(only)


def sweep(
    file: Location,
    *overrides: Override,
    out: Location,
    only: Sequence[str] = (),
    profile: Location | None = None,
) -> list[Record]:
    """Run a sweep file, or carry on where `out` left off. Returns the rows of summary.json."""
    from brokerjax.runs.sweep_file import read_sweep

    content = read_sweep(Path(file), overrides)
    from brokerjax.runs.launch import read_profile
    from brokerjax.runs.sweep import run_sweep

    launcher = None if profile is None else read_profile(Path(profile))
    return run_sweep(content, Path(out), _patterns(only), launcher)


def plan_sweep(file: Location, *overrides: Override, only: Sequence[str] = ()) -> Record:
    """A sweep's groups, batches and memory on this machine, without running it."""
    from brokerjax.runs.sweep_file import read_sweep

    points = read_sweep(Path(file), overrides).points
    from brokerjax.runs.sweep import chosen_points, describe_plan

    return describe_plan(chosen_points(points, _patterns(only)))


def audit(policy: Any, *overrides: Override, config: Source | None = None) -> Record:
    """Score any object with the policy interface, or the one that "MODULE:NAME" names."""
    changes = read_overrides(overrides)
    resolved = load_config(config, [changes])
    refuse_other_keys(changes, JUDGING_KEYS)
    from brokerjax.runs import audit as auditing

    return plain(auditing.audit(policy, resolved))


def collect(config: Source | None = None, *overrides: Override, out: Location) -> Record:
    """Write the log of a controller's config, or of the policy saved in a run folder."""
    path = Path(out)
    is_parquet(path)
    refuse_existing_file(path)
    from brokerjax.runs import collecting

    return collecting.collect(
        *collecting.logger_of(config or "noisy-pass-through", overrides), path
    )


def calibrate(log: Location, *overrides: Override, out: Location | None = None) -> Record:
    """Estimate the game from a log, and write it as a config. Overrides supply known values."""
    supplied = read_overrides(overrides)
    if out is not None:
        refuse_existing_file(Path(out))
    from brokerjax.runs import calibration

    return plain(calibration.calibrate(Path(log), supplied, None if out is None else Path(out)))


def report(folder: Location) -> Path:
    """Write report.html and its figures for a run or a sweep. Returns the page's path."""
    from brokerjax.reporting.page import write_report

    return write_report(Path(folder))


def load_policy(folder: Location, run: int = 0) -> "LoadedPolicy":
    """The chosen policy of the `run`-th entry in the folder's metrics.json."""
    from brokerjax.runs import saved

    return saved.load(RunFolder(Path(folder)), run)
