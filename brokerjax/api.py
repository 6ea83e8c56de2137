"""The commands as Python calls. Each returns what its command prints with `--json`.

A config is a preset's name, a file or a mapping. Overrides are `"key=value"` strings or mappings.
JAX is imported only once the input has been checked, so that a mistake is reported at once.
"""

import glob
import hashlib
import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from brokerjax import user_code
from brokerjax.config.building import JUDGING_KEYS, identity, refuse_other_keys, trainable
from brokerjax.config.schema import Config
from brokerjax.config.sources import Override, Source, describe_presets, read_overrides
from brokerjax.logs.schema import is_parquet
from brokerjax.settings import Record
from brokerjax.store.configs import load_config
from brokerjax.store.files import plain, refuse_existing_file
from brokerjax.store.folder import RunFolder, RunPlan

if TYPE_CHECKING:
    from brokerjax.runs.saved import LoadedPolicy

Location = str | PathLike[str]


def presets() -> dict[str, str]:
    """The name and description of every preset."""
    return describe_presets()


def solve(config: Source | None = None, *overrides: Override) -> Record:
    """The game's value and best rule."""
    resolved = load_config(config, overrides)
    from brokerjax.commands.solve import answer_key

    return plain(answer_key(resolved))


def default_folder(source: Source | None, config: Config) -> Path:
    """runs/NAME-HASH: the same config always maps to the same folder, and no other does.

    The hash changes when a release adds a key, so a folder that holds the config comes first.
    """
    name = Path(source).stem if isinstance(source, str | PathLike) else "default"
    digest = hashlib.sha256(json.dumps(identity(config), sort_keys=True).encode()).hexdigest()
    own = Path("runs", f"{name}-{digest[:8]}")
    others = [] if own.exists() else sorted(own.parent.glob(f"{glob.escape(name)}-{'?' * 8}"))
    return next((path for path in others if RunFolder(path).holds(config)), own)


def plan_run(source: Source | None, overrides: Sequence[Override], out: Location | None) -> RunPlan:
    """What `train` would run, and where."""
    config = trainable(load_config(source, overrides))
    path = default_folder(source, config) if out is None else Path(out)
    return RunPlan(RunFolder(path).admit(config), path)


def carry_out(plan: RunPlan) -> Record:

    from brokerjax.runs.execution import execute_alone

    execute_alone(plan)
    return plan.folder.metrics()


def train(
    config: Source | None = None, *overrides: Override, out: Location | None = None
) -> Record:
    """Train every seed, or carry on where `out` left off. Returns the content of metrics.json."""
    return carry_out(plan_run(config, overrides, out))


def trust(*references: str) -> None:
    """Allow run folders to import each MODULE:NAME, as its source now stands."""
    user_code.named_by_user(references)


def evaluate(folder: Location, *overrides: Override) -> Record:
    """Score a run's saved policies on more paths or in another market. Changes no file."""
    changes = read_overrides(overrides)
    from brokerjax.runs import judging

    return plain(judging.evaluate(RunFolder(Path(folder)), changes))


def compare(first: Location, second: Location, *overrides: Override) -> Record:
    """The first run's results less the second's, on common paths. One may be a rule's name."""
    changes = read_overrides(overrides)
    from brokerjax.runs import judging

    return plain(judging.compare(Path(first), Path(second), changes))


def diagnose(
    folder: Location, *, states: int = 120, gap: float | None = None, rollouts: int = 8
) -> Record:
    """Test whether each seed's critic can rank two actions `gap` apart (None: by the game)."""
    from brokerjax.runs import diagnosis

    return plain(diagnosis.diagnose_and_keep(RunFolder(Path(folder)), states, gap, rollouts))


def _listed(texts: Sequence[str]) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def sweep(
    file: Location,
    *overrides: Override,
    out: Location,
    only: Sequence[str] = (),
    profile: Location | None = None,
) -> list[Record]:
    """Run a sweep file, or carry on where `out` left off. Returns the rows of summary.json."""
    from brokerjax.sweeps.file import read_sweep

    content = read_sweep(Path(file), overrides)
    from brokerjax.commands.sweep import run_sweep
    from brokerjax.sweeps.profile import read_profile

    launcher = None if profile is None else read_profile(Path(profile))
    return run_sweep(content, Path(out), _listed(only), launcher)


def plan_sweep(file: Location, *overrides: Override, only: Sequence[str] = ()) -> Record:
    """A sweep's groups, batches and memory on this machine, without running it."""
    from brokerjax.sweeps.file import read_sweep

    points = read_sweep(Path(file), overrides).points
    from brokerjax.commands.sweep import chosen_points, describe_plan

    return describe_plan(chosen_points(points, _listed(only)))


def summarise(*folders: Location, out: Location | None = None) -> list[Record]:
    """A sweep's summary rows for any run folders. `out` gets its summary files and its report."""
    from brokerjax.commands.summarise import gather

    return gather([Path(folder) for folder in folders], None if out is None else Path(out))


def audit(policy: object, *overrides: Override, config: Source | None = None) -> Record:
    """Score any object with the policy interface, or the one that "MODULE:NAME" names."""
    changes = read_overrides(overrides)
    resolved = load_config(config, [changes])
    refuse_other_keys(changes, JUDGING_KEYS)
    from brokerjax.commands import audit as auditing

    return plain(auditing.audit(policy, resolved))


def collect(config: Source | None = None, *overrides: Override, out: Location) -> Record:
    """Write the log of a controller's config, or of the policy saved in a run folder."""
    path = Path(out)
    is_parquet(path)
    refuse_existing_file(path)
    from brokerjax.commands import collect as collecting

    return collecting.collect(
        *collecting.logger_of(config or "noisy-pass-through", overrides), path
    )


def ingest(
    fills: Location,
    quotes: Location,
    *,
    step: str,
    market: Sequence[str],
    out: Location,
    informed: Sequence[str] | None = None,
    hours: str | None = None,
    timezone: str = "UTC",
    columns: Mapping[str, str] | None = None,
    markout: str | None = None,
) -> Record:
    """Turn a desk's fills and quotes into a log, in seconds."""
    is_parquet(Path(out))
    refuse_existing_file(Path(out))
    from brokerjax.commands import ingest as ingesting

    found = ingesting.ingest(
        Path(fills),
        Path(quotes),
        Path(out),
        step=step,
        markets=_listed(market),
        informed=None if informed is None else _listed(informed),
        hours=hours,
        zone=timezone,
        columns=columns or {},
        markout=markout,
    )
    return plain(found)


def calibrate(log: Location, *overrides: Override, out: Location | None = None) -> Record:
    """Estimate the game from a log, and write it as a config. Overrides supply known values."""
    supplied = read_overrides(overrides)
    if out is not None:
        refuse_existing_file(Path(out))
    from brokerjax.commands import calibrate as calibration

    return plain(calibration.calibrate(Path(log), supplied, None if out is None else Path(out)))


def report(folder: Location, *, out: Location | None = None) -> Path:
    """Write report.html and its figures, by default in the folder. Returns the page's path."""
    from brokerjax.reporting.page import write_report

    return write_report(Path(folder), Path(folder if out is None else out))


def load_policy(folder: Location, run: int = 0) -> "LoadedPolicy":
    """The chosen policy of the `run`-th entry in the folder's metrics.json."""
    from brokerjax.runs import saved

    return saved.load(RunFolder(Path(folder)), run)
