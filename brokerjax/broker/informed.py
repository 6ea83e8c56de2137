"""What the informed trader's orders reveal. He foresees the broker's impact, and trades on it."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import least_squares

from brokerjax.broker.estimates import Values
from brokerjax.broker.game import Broker
from brokerjax.broker.log_states import accumulated
from brokerjax.broker.solving import equilibrium_of
from brokerjax.logs.table import LogTable

_MOST_STEPS = 500
_SIGNAL = 3


class InformedOrders:
    """The equilibrium rule, fitted to the orders at some pairs of neighbouring steps.

    With a logged signal, the fit is to the orders themselves. Without one, each order implies a
    signal, and the fit makes that signal's shocks as small as it can.
    """

    def __init__(self, table: LogTable, game: Broker, keys: list[str]) -> None:
        c, self._table, self._game, self.keys = table.columns, table, game, keys
        # Near the horizon his orders are ruled by his penalty, which is only assumed.
        firsts = np.unique(
            np.linspace(0, 0.95 * (table.lengths.min() - 2), _MOST_STEPS).astype(int)
        )
        self._steps = np.stack([firsts, firsts + 1] if "signal" not in c else [firsts])
        self._seen = {name: column[:, self._steps] for name, column in c.items()}
        bought = accumulated(c["informed_flow"], table.dt)[:, self._steps]
        self._holdings = game.initial_informed_inventory + bought
        self._faded: dict[float, np.ndarray] = {}

    def _hedges_felt(self, resilience: float) -> np.ndarray:
        if resilience not in self._faded:
            sums = accumulated(self._table.columns["hedge_speed"], self._table.dt, resilience)
            self._faded = {**dict(list(self._faded.items())[-1:]), resilience: sums[:, self._steps]}
        return self._faded[resilience]

    def _misfit(self, values: Mapping[str, float]) -> tuple[np.ndarray, float]:
        """[episodes, steps] in units of orders, and the signal that one such unit stands for."""
        p, seen = self._game.model_copy(update=values), self._seen
        gains = np.moveaxis(np.asarray(equilibrium_of(p).informed_gains)[self._steps], -1, 0)
        impact = p.impact * self._hedges_felt(p.resilience)
        x = (
            seen["inventory"],
            self._holdings,
            impact,
            seen.get("signal", 0),
            seen["uninformed_flow"],
        )
        left = seen["informed_flow"] - sum(g * v for g, v in zip(gains, x, strict=True))
        if "signal" in seen:
            return left[:, 0], 0.0
        signal = left / gains[_SIGNAL]
        shocks = signal[:, 1] - (1 - p.signal_reversion * p.dt) * signal[:, 0]
        # Scaling by the typical gain turns least squares into maximum likelihood.
        typical = np.exp(np.log(np.abs(gains[_SIGNAL, 1])).mean())
        return shocks * typical, 1 / typical

    def fit(self, direct: Values) -> None:
        """Fit `keys` to all episodes, given the other parameters."""
        p = self._game.model_copy(update=direct)
        sizes = {"impact": p.execution_cost / p.horizon}
        self._sizes = np.array([sizes.get(key, 1 / p.horizon) for key in self.keys])
        start = {"impact": sizes["impact"] / 2, "resilience": 0, **direct}
        first = np.array([start.get(key, 1 / p.horizon) for key in self.keys]) / self._sizes

        unit = np.sqrt(np.mean(self._seen["informed_flow"] ** 2)) or 1.0

        def misfit(point: np.ndarray) -> np.ndarray:
            return np.nan_to_num(
                self._misfit(direct | self._named(point))[0].ravel() / unit, nan=1e6
            )

        found = least_squares(misfit, first + 1e-2, ftol=1e-6, xtol=1e-6, max_nfev=30)
        self._point = found.x
        self._slopes = unit * found.jac.reshape(self._table.episodes, -1, len(self.keys))
        self.unexplained_share = float(np.sqrt(np.mean(found.fun**2)))

    def _named(self, point: np.ndarray) -> Values:
        return dict(zip(self.keys, (point * self._sizes).tolist(), strict=True))

    def __call__(self, kept: np.ndarray, direct: Values) -> Values:
        """The fit for some episodes: one Gauss-Newton step from the fit for all."""
        misfit, _ = self._misfit(direct | self._named(self._point))
        slopes, misfit = self._slopes[kept].reshape(-1, len(self.keys)), misfit[kept].ravel()
        step = np.linalg.lstsq(slopes, misfit, rcond=1e-9)[0]
        values = self._named(self._point - step)
        if "signal" not in self._seen:
            misfit, signal_per_order = self._misfit(direct | values)
            shock = signal_per_order * np.sqrt(np.mean(misfit[kept] ** 2))
            values["signal_volatility"] = float(shock / self._table.dt**0.5)
        return values
