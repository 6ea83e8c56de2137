"""Training from a log: loading it for a config, and keeping a run folder tied to its content."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from brokerjax.config.schema import Config
from brokerjax.errors import InputError
from brokerjax.evaluation.statistics import describe
from brokerjax.exact.solution import problem_of
from brokerjax.games.broker.game import STATE_NAMES, Broker
from brokerjax.games.broker.log import BrokerLog
from brokerjax.runs.progress import announce
from brokerjax.store.folder import Record

if TYPE_CHECKING:
    from brokerjax.logs.table import LogTable


class LoadedLog(NamedTuple):
    log: BrokerLog
    description: Record


def _describe(log: BrokerLog, midprice: np.ndarray, transitions: int, game: Broker) -> Record:
    """The logging policy's results, over the log's own episodes."""
    reference: Any = problem_of(game).answer
    payoffs = log.rewards.sum(1, dtype=np.float64)
    losses = np.nan * payoffs if reference is None else reference.value - payoffs
    if reference and "signal" in log.columns:  # the same in expectation, with far less noise
        gains = zip(STATE_NAMES, reference.rule[:, 0, :-1].T.astype(np.float32), strict=True)
        errors = log.actions - sum(gain * log.columns[name] for name, gain in gains)
        losses = errors**2 @ np.float32(reference.curvature[:, 0, 0])
    whole = slice(log.available[-1])
    digest, loss = hashlib.sha256(), describe(losses[whole])
    columns = log.columns | {"price_change": midprice}  # as it was logged
    for array in (log.actions, log.rewards, *columns.values()):
        digest.update(np.ascontiguousarray(array).data)
    return {
        "episodes": len(payoffs),
        "transitions": transitions,
        "sha256": digest.hexdigest(),
        "payoff": describe(payoffs[whole]),
        **dict.fromkeys(["regret", "lq_loss"], loss | {"ci95": np.maximum(loss["ci95"], 0)}),
    }


def _check(table: "LogTable", game: Broker) -> None:
    """As `calibrate` would, with the config's costs supplied if the log is otherwise sound."""
    from brokerjax.logs.calibration import refuse_wrong_signs
    from brokerjax.logs.contradictions import adds_up, contradictions
    from brokerjax.logs.estimates import DirectEstimates

    found = DirectEstimates(table)(np.ones(table.episodes, bool))
    if not adds_up(table):
        refuse_wrong_signs(found)
    for warning in (*table.warnings, *contradictions(table, dict(game) | found)):
        announce(f"Warning: {warning}")


@lru_cache(maxsize=1)
def _load(path: Path, changed_at: int, game: Broker) -> LoadedLog:
    from brokerjax.logs.states import learners_view  # slow imports that other runs are spared
    from brokerjax.logs.table import read_log

    table = read_log(path)
    if table.steps != game.steps or not np.isclose(table.horizon, game.horizon, rtol=1e-3):
        raise InputError(
            f"{path} is on another grid than the config's. Set game.steps={table.steps} "
            f"game.horizon={table.horizon:g}, or extend the config from `brokerjax calibrate`."
        )
    _check(table, game)
    log, midprice = learners_view(table, game), table.columns["midprice"].astype(np.float32)
    transitions = int(table.lengths.sum())
    del table
    return LoadedLog(log, _describe(log, midprice, transitions, game))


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
    names = config.game.own_encoder(config.agent.network).observation_names  # type: ignore[attr-defined]
    if "signal" in names and "signal" not in loaded.log.columns:
        raise InputError(
            f"{path} has no signal column. Set agent.network.information=partial "
            "agent.network.books=flow+inventory."
        )
    return loaded
