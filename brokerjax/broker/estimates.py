"""Estimates that need only sums over a log: costs, the two processes, and the price."""

from collections.abc import Mapping

import numpy as np

from brokerjax.broker.game import COSTS
from brokerjax.broker.log_states import accumulated, by_episode
from brokerjax.logs.schema import FILLS
from brokerjax.logs.table import LogTable

Values = dict[str, float]
PROCESSES = {"signal": "signal", "flow": "uninformed_flow"}


class Line:
    """Least squares through the origin, which can be refitted to any choice of episodes."""

    def __init__(self, x: np.ndarray, y: np.ndarray, is_logged: np.ndarray | None = None) -> None:
        counts = np.full(len(x), x.shape[1])
        if is_logged is not None and not is_logged.all():
            x, y, counts = x * is_logged, y * is_logged, is_logged.sum(1)
        self._sums = np.array([by_episode(x, x), by_episode(x, y), by_episode(y, y), counts])
        self.varies = np.count_nonzero(self._sums[0]) >= min(2, len(x))

    def slope(self, kept: np.ndarray) -> float:
        xx, xy, _, _ = self._sums[:, kept].sum(1)
        return float(xy / (xx or 1))

    def spread(self, kept: np.ndarray) -> float:
        """The root mean square of what the line leaves unexplained."""
        _, xy, yy, count = self._sums[:, kept].sum(1)
        return float(np.sqrt(max(yy - self.slope(kept) * xy, 0) / max(count, 1)))


def unexplained_drift(table: LogTable, known: Mapping[str, float]) -> np.ndarray:
    """The speed of the midprice, less the signal and the fading of a known impact."""
    c, (impact, resilience) = table.columns, (known.get(k, 0) for k in ("impact", "resilience"))
    drift = np.diff(c["midprice"]) / table.dt
    if "signal" in c:
        drift -= c["signal"][:, :-1]
    if resilience:
        drift += resilience * impact * accumulated(c["hedge_speed"], table.dt, resilience)[:, :-1]
    return drift


class DirectEstimates:
    def __init__(self, table: LogTable) -> None:
        c, self._dt = table.columns, table.dt
        lines = {
            key: Line(c[speed], c[FILLS[speed]] - c["midprice"]) for speed, key in COSTS.items()
        }
        self.costs = {key: line for key, line in lines.items() if line.varies}
        self.processes = {
            name: Line(c[column][:, :-1], np.diff(c[column]) / self._dt, table.has_next)
            for name, column in PROCESSES.items()
            if column in c
        }
        self.price = Line(c["hedge_speed"][:, :-1], unexplained_drift(table, {}), table.has_next)

    def __call__(self, kept: np.ndarray) -> Values:
        values = {key: line.slope(kept) for key, line in self.costs.items()}
        for name, line in self.processes.items():
            if line.varies:
                values[f"{name}_reversion"] = -line.slope(kept)
            values[f"{name}_volatility"] = line.spread(kept) * self._dt**0.5
        return values | {"price_volatility": self.price.spread(kept) * self._dt**0.5}
