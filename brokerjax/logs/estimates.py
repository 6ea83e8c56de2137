"""Estimates that need only sums over a log: costs, the two processes, and the price."""

from collections.abc import Mapping

import numpy as np

from brokerjax.logs.schema import COSTS, FILLS
from brokerjax.logs.states import accumulated, by_episode
from brokerjax.logs.table import LogTable

Values = dict[str, float]
PROCESSES = {"signal": "signal", "flow": "uninformed_flow"}


class Line:
    """Least squares through the origin, which can be refitted to any choice of episodes."""

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        self._sums = np.array([by_episode(x, x), by_episode(x, y), by_episode(y, y)]) / x.shape[1]
        self.varies = np.count_nonzero(self._sums[0]) > 1

    def slope(self, kept: np.ndarray) -> float:
        xx, xy, _ = self._sums[:, kept].mean(1)
        return float(xy / (xx or 1))

    def spread(self, kept: np.ndarray, slope: float | None = None) -> float:
        """The root mean square of what the line leaves unexplained."""
        xx, xy, yy = self._sums[:, kept].mean(1)
        slope = self.slope(kept) if slope is None else slope
        return float(np.sqrt(max(yy - 2 * slope * xy + slope**2 * xx, 0)))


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
            name: Line(c[column][:, :-1], np.diff(c[column]) / self._dt)
            for name, column in PROCESSES.items()
            if column in c
        }
        self.price = Line(c["hedge_speed"][:, :-1], unexplained_drift(table, {}))

    def __call__(self, kept: np.ndarray) -> Values:
        values = {key: line.slope(kept) for key, line in self.costs.items()}
        for name, line in self.processes.items():
            if line.varies:
                values[f"{name}_reversion"] = -line.slope(kept)
            values[f"{name}_volatility"] = line.spread(kept) * self._dt**0.5
        return values | {"price_volatility": self.price.spread(kept) * self._dt**0.5}
