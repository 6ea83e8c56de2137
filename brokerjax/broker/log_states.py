"""The game's state and rewards, rebuilt from a log's columns."""

import numpy as np
from scipy.signal import lfilter

from brokerjax.broker.game import Broker
from brokerjax.broker.log import BrokerLog
from brokerjax.logs.schema import FILLS
from brokerjax.logs.table import LogTable

EXOGENOUS = ("signal", "uninformed_flow")


def accumulated(speeds: np.ndarray, dt: float, decay: float = 0.0) -> np.ndarray:
    """What earlier `speeds` have built up by each step, fading at the rate `decay`."""
    return lfilter([0, dt], [1, decay * dt - 1], speeds, axis=1)


def by_episode(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("en,en->e", left, right)


def net_purchases(table: LogTable) -> np.ndarray:
    c = table.columns
    return (c["hedge_speed"] - c["informed_flow"] - c["uninformed_flow"]) * table.dt


def _rewards(table: LogTable, game: Broker, impact: np.ndarray) -> np.ndarray:
    c, dt = table.columns, table.dt
    if "signal" in c:
        move = (c["signal"] + game.impact * c["hedge_speed"] - game.resilience * impact) * dt
    else:  # the same on average, but noisier
        move = np.diff(c["midprice"], append=c["midprice"][:, -1:])
    after = c["inventory"] + net_purchases(table)
    rewards = after * move - game.broker_running_penalty * dt * c["inventory"] ** 2
    for speed, price in FILLS.items():
        rewards += (-dt if speed == "hedge_speed" else dt) * c[speed] * (c[price] - c["midprice"])
    rewards[:, -1] -= game.broker_terminal_penalty * after[:, -1] ** 2
    return rewards


def _autoregression(values: np.ndarray, has_next: np.ndarray) -> np.ndarray:
    """The share of a value that survives a step, and the spread of what is added."""
    now, later = values[:, :-1][has_next], values[:, 1:][has_next]
    survival = now @ later / (now @ now or 1)
    return np.array([survival, np.sqrt(np.mean((later - survival * now) ** 2))], np.float32)


def learners_view(table: LogTable, game: Broker) -> BrokerLog:
    """`game` supplies what no log holds: the impact, the penalties and the informed start."""
    c = table.columns
    impact = (game.impact * accumulated(c["hedge_speed"], table.dt, game.resilience)).astype("f4")
    purchases = np.float32(accumulated(c["informed_flow"], table.dt))
    rewards = np.float32(c["reward"] if "reward" in c else _rewards(table, game, impact))
    exogenous = [name for name in EXOGENOUS if name in c]
    columns = {
        "broker_inventory": np.float32(c["inventory"]),
        "informed_inventory": purchases + np.float32(game.initial_informed_inventory),
        "impact": impact,
        **{name: np.float32(c[name]) for name in exogenous},
        "price_change": np.float32(c["midprice"] - game.initial_price),
    }
    laws = {name: _autoregression(c[name], table.has_next) for name in exogenous}
    available = np.append(table.has_next.sum(0), table.whole.episodes).astype(np.int32)
    return BrokerLog(
        columns, np.float32(c["hedge_speed"]), rewards, np.float32(game.dt), laws, available
    )
