"""Where a log disagrees with the model. Each test needs an effect that chance cannot explain."""

from collections.abc import Iterator, Mapping

import numpy as np

from brokerjax.broker.estimates import PROCESSES, unexplained_drift
from brokerjax.broker.game import COSTS
from brokerjax.broker.log_states import net_purchases
from brokerjax.logs.schema import FILLS
from brokerjax.logs.table import LogTable

SURE = 5  # standard errors
_MOST_ROWS = 2_000_000


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _shocks(name: str, shocks: np.ndarray) -> Iterator[str]:
    if shocks.shape[1] < 2 or not _rms(shocks):
        return
    z, chance = shocks / _rms(shocks), SURE / shocks.size**0.5
    if abs(z.mean()) > chance:
        yield f"{name} drifts one way, but the model has it centred."
    if abs(echo := np.mean(z[:, 1:] * z[:, :-1])) > max(chance, 0.05):
        yield f"Successive shocks to {name} have correlation {echo:.2f}, not 0."
    if (kurtosis := np.mean(z**4)) > 3 + max(chance * 24**0.5, 1):
        yield f"Shocks to {name} have heavy tails: kurtosis {kurtosis:.1f}, not 3."


def _fills(speed: str, speeds: np.ndarray, premiums: np.ndarray) -> Iterator[str]:
    terms = np.stack([speeds.ravel() / (_rms(speeds) or 1), np.sign(speeds.ravel())], 1)
    if np.linalg.matrix_rank(terms) < 2:
        return
    weights = np.linalg.lstsq(terms, premiums.ravel())[0]
    noise = _rms(premiums.ravel() - terms @ weights)
    error = noise * np.linalg.inv(terms.T @ terms)[1, 1] ** 0.5
    if abs(weights[1]) > max(SURE * error, 0.02 * _rms(premiums)):
        yield f"{FILLS[speed]} is not linear in {speed}: a half-spread of {weights[1]:.2g} fits."


def _sampled(table: LogTable) -> LogTable:
    whole = table.whole
    return whole.only(slice(None, None, -(-whole.episodes * whole.steps // _MOST_ROWS)))


def adds_up(table: LogTable) -> bool:
    """Whether inventory changes by the trades."""
    c, bought = (table := _sampled(table)).columns, net_purchases(table)[:, :-1]
    traded = table.dt * sum(_rms(c[speed]) for speed in FILLS)
    return _rms(np.diff(c["inventory"]) - bought) <= 0.05 * traded


def never_unwinds(table: LogTable) -> bool:
    """Whether informed clients end the day holding about as much as they ever did."""
    holdings = np.sqrt(np.mean(_sampled(table).columns["informed_flow"].cumsum(1) ** 2, 0))
    return bool(holdings[-1] > 0.5 * holdings.max())


def contradictions(table: LogTable, game: Mapping[str, float]) -> Iterator[str]:
    c = (table := _sampled(table)).columns
    if not adds_up(table):
        yield (
            "inventory does not change by (hedge_speed − informed_flow − uninformed_flow) × the "
            "step. Check their signs, and that they are speeds rather than amounts."
        )
    if np.ptp(c["inventory"][:, 0]):
        yield "Episodes start from different inventories. The config has their mean."
    for speed in COSTS:
        yield from _fills(speed, c[speed], c[FILLS[speed]] - c["midprice"])
    for name, column in PROCESSES.items():
        if column in c:
            survival = 1 - game[f"{name}_reversion"] * table.dt
            yield from _shocks(column, c[column][:, 1:] - survival * c[column][:, :-1])
    if game["price_volatility"] * table.dt**0.5 > 1e-6 * _rms(c["midprice"]):  # more than rounding
        drift = unexplained_drift(table, game) - game["impact"] * c["hedge_speed"][:, :-1]
        yield from _shocks("midprice", drift)
