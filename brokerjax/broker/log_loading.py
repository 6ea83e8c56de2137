"""A log's file as what an offline agent learns from."""

import hashlib
from pathlib import Path

import numpy as np

from brokerjax.broker.calibration import refuse_wrong_signs
from brokerjax.broker.contradictions import adds_up, contradictions
from brokerjax.broker.estimates import DirectEstimates
from brokerjax.broker.game import STATE_NAMES, Broker
from brokerjax.broker.log import BrokerLog
from brokerjax.broker.log_states import learners_view
from brokerjax.broker.prepared import PreparedBroker
from brokerjax.errors import InputError
from brokerjax.evaluation.statistics import describe
from brokerjax.logs.table import read_log
from brokerjax.settings import PyTree, Record


def _describe(log: BrokerLog, midprice: np.ndarray, transitions: int, game: Broker) -> Record:
    """The logging policy's results, over the log's own episodes."""
    reference: PyTree = PreparedBroker.of(game).answer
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


def load(path: Path, game: Broker) -> tuple[BrokerLog, Record, list[str]]:
    """The log, its description, and the warnings that `calibrate` would give."""
    table = read_log(path)
    if table.steps != game.steps or not np.isclose(table.horizon, game.horizon, rtol=1e-3):
        raise InputError(
            f"{path} is on another grid than the config's. Set game.steps={table.steps} "
            f"game.horizon={table.horizon:g}, or extend the config from `brokerjax calibrate`."
        )
    found = DirectEstimates(table)(np.ones(table.episodes, bool))
    if not adds_up(table):  # in a log that is otherwise sound, the config's costs stand
        refuse_wrong_signs(found)
    warnings = [*table.warnings, *contradictions(table, dict(game) | found)]
    log, midprice = learners_view(table, game), table.columns["midprice"].astype(np.float32)
    transitions = int(table.lengths.sum())
    del table
    return log, _describe(log, midprice, transitions, game), warnings
