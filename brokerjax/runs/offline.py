"""Training from a log: loading it for a config, and keeping a run folder tied to its content."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from brokerjax.errors import InputError
from brokerjax.evaluation.statistics import describe
from brokerjax.game.parameters import STATE_NAMES, GameParameters
from brokerjax.networks.features import observation_names
from brokerjax.rollout.logged import Log
from brokerjax.runs.assembly import market_of
from brokerjax.runs.config import Config
from brokerjax.runs.files import write_document
from brokerjax.runs.folder import Record, RunFolder


class LoadedLog(NamedTuple):
    log: Log
    description: Record


def _describe(log: Log, midprice: np.ndarray, game: GameParameters) -> Record:
    """The logging policy's results, over the log's own episodes."""
    reference, payoffs = market_of(game).reference, log.rewards.sum(1, dtype=np.float64)
    losses = np.nan * payoffs if reference is None else reference.value - payoffs
    if reference and "signal" in log.columns:  # the same in expectation, with far less noise
        gains = zip(STATE_NAMES, reference.gains.T.astype(np.float32), strict=True)
        errors = log.actions - sum(gain * log.columns[name] for name, gain in gains)
        losses = errors**2 @ np.float32(reference.curvature)
    digest, loss = hashlib.sha256(), describe(losses)
    columns = log.columns | {"price_change": midprice}  # as it was logged
    for array in (log.actions, log.rewards, *columns.values()):
        digest.update(np.ascontiguousarray(array).data)
    return {
        "episodes": len(payoffs),
        "transitions": log.actions.size,
        "sha256": digest.hexdigest(),
        "payoff": describe(payoffs),
        "lq_loss": loss | {"ci95": np.maximum(loss["ci95"], 0)},
    }


@lru_cache(maxsize=1)
def _load(path: Path, changed_at: int, game: GameParameters) -> LoadedLog:
    from brokerjax.logs.states import learners_view  # slow imports that other runs are spared
    from brokerjax.logs.table import read_log

    table = read_log(path)
    if table.steps != game.steps or not np.isclose(table.horizon, game.horizon, rtol=1e-3):
        raise InputError(
            f"{path} is on another grid than the config's. Set game.steps={table.steps} "
            f"game.horizon={table.horizon:g}, or extend the config from `brokerjax calibrate`."
        )
    log, midprice = learners_view(table, game), table.columns["midprice"].astype(np.float32)
    del table
    return LoadedLog(log, _describe(log, midprice, game))


def load_log(config: Config) -> LoadedLog | None:
    """The config's log, if its agent learns from one."""
    if not config.agent.uses_log:
        return None
    if config.data.path is None:
        raise InputError(f"{config.agent.name} learns from a log. Set data.path to its file.")
    path = Path(config.data.path).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"data.path={config.data.path} is not a file.")
    loaded = _load(path, path.stat().st_mtime_ns, config.game)
    names = observation_names(config.agent.network)  # type: ignore[union-attr]
    if "signal" in names and "signal" not in loaded.log.columns:
        raise InputError(
            f"{path} has no signal column. Set agent.network.information=partial "
            "agent.network.books=flow+inventory."
        )
    return loaded


def refuse_other_log(folder: RunFolder, loaded: LoadedLog) -> None:
    if (stored := folder.log()) and stored["sha256"] != loaded.description["sha256"]:
        raise InputError(
            f"{folder.path} was trained on a log with other content than data.path now has. "
            "Restore that log or choose another --out."
        )


def record_log(folder: RunFolder, loaded: LoadedLog) -> None:
    refuse_other_log(folder, loaded)
    write_document(folder.log_file, loaded.description)
