"""The game's parameters from a log, with standard errors from a jackknife over episodes."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from brokerjax.errors import InputError
from brokerjax.evaluation.statistics import t_interval
from brokerjax.games.broker.game import EXTENSION_KEYS, Broker
from brokerjax.logs.contradictions import SURE, contradictions
from brokerjax.logs.estimates import DirectEstimates, Line, Values, unexplained_drift
from brokerjax.logs.informed import InformedOrders
from brokerjax.logs.schema import COSTS, FILLS
from brokerjax.logs.table import LogTable

_GROUPS = 20
_ROUNDING = 1e-6  # no estimate is surer than the digits of a log
_UNEXPLAINED_ORDERS = 0.05
_SOURCES = {
    **{key: FILLS[speed] for speed, key in COSTS.items()},
    "signal": "signal",
    "flow": "uninformed_flow",
    "price": "midprice",
}
_WHY_NOT = {
    "penalty": "a preference, which you must supply",
    "action_limit": "a rule of the desk, which you must supply",
    "initial_informed_inventory": "no log shows it",
    "resilience": "this log shows no impact that could fade",
}


class Calibration(NamedTuple):
    game: dict[str, Any]
    estimates: dict[str, dict[str, Any]]
    not_estimated: dict[str, str]  # key -> why
    warnings: list[str]


def _jackknife(estimator: Callable[[np.ndarray], Values], episodes: int) -> dict[str, Any]:
    """Leaving out whole episodes allows for any dependence inside one."""
    groups = np.arange(episodes) % (count := min(_GROUPS, episodes))
    without = [estimator(groups != group) for group in range(count)]
    found = {}
    for key, value in estimator(groups >= 0).items():
        spread = np.std([values[key] for values in without]) * (count - 1) ** 0.5
        error = np.hypot(spread, _ROUNDING * value)
        interval = t_interval(value, error, count - 1)
        found[key] = {"value": value, "standard_error": error, "ci95": interval}
    return found


def _from_orders(
    table: LogTable, game: Broker, direct: DirectEstimates, supplied: Mapping[str, Any]
) -> tuple[dict[str, Any], float]:
    """Estimates from the informed flow, and the share of it that they leave unexplained."""

    def given(kept: np.ndarray) -> Values:
        return {key: value for key, value in direct(kept).items() if key not in supplied}

    # Even a logged signal's reversion is refitted: its sampling error would swamp the impact.
    keys = [key for key in ("impact", "resilience") if key not in supplied] + ["signal_reversion"]
    orders = InformedOrders(table, game, keys)
    orders.fit(given(np.ones(table.episodes, bool)))
    found = _jackknife(lambda kept: orders(kept, given(kept)), table.episodes)
    return {k: v | {"source": "informed_flow"} for k, v in found.items()}, orders.unexplained_share


def _from_prices(table: LogTable, known: Mapping[str, float]) -> dict[str, Any] | None:
    line = Line(table.columns["hedge_speed"][:, :-1], unexplained_drift(table, known))
    found = _jackknife(lambda kept: {"impact": line.slope(kept)}, table.episodes)["impact"]
    return found | {"source": "midprice"} if line.varies else None


def _why_not(key: str) -> str:
    return _WHY_NOT.get(key.rpartition("_")[2]) or _WHY_NOT.get(
        key, "nothing in this log varies with it"
    )


def calibrate(table: LogTable, assumed: Broker, supplied: Mapping[str, Any]) -> Calibration:
    """`assumed` holds the `supplied` values, which are not estimated, and defaults for the rest."""
    if table.episodes < 2:
        raise InputError("Standard errors need at least two episodes, and the log has one.")
    c, direct, warnings = table.columns, DirectEstimates(table), []
    read_off = {
        "horizon": table.horizon,
        "steps": table.steps,
        "initial_price": float(c["midprice"][:, 0].mean()),
        "initial_broker_inventory": float(c["inventory"][:, 0].mean()),
    }
    estimates = {
        key: found | {"source": _SOURCES.get(key) or _SOURCES[key.partition("_")[0]]}
        for key, found in _jackknife(direct, table.episodes).items()
        if key not in supplied
    }
    for key in COSTS.values():
        if key in estimates and estimates[key]["value"] <= 0:
            raise InputError(
                f"{estimates[key]['source']} does not rise with the speed of buying, so game.{key} "
                f"would be {estimates[key]['value']:.3g}. Check the signs, or supply game.{key}."
            )
    if "informed_fee" in direct.costs:
        found, share = _from_orders(table, assumed.model_copy(update=read_off), direct, supplied)
        estimates = {key: found[key] for key in found.keys() - supplied.keys()} | estimates
        if "signal" in c and share > _UNEXPLAINED_ORDERS:
            warnings.append(
                f"The equilibrium rule misses informed_flow by {share:.0%} of its size, so "
                "distrust impact and resilience. His penalties may not be those assumed."
            )
    values = {key: found["value"] for key, found in estimates.items()}
    if "impact" not in supplied and (prices := _from_prices(table, dict(assumed) | values)):
        impact = estimates.setdefault("impact", prices)
        error = np.hypot(prices["standard_error"], impact["standard_error"])
        # Without the signal, prices confuse it with the impact of hedges that follow it.
        if "signal" in c and abs(prices["value"] - impact["value"]) > SURE * error:
            warnings.append(f"Prices show an impact of {prices['value']:.2g}; the orders do not.")
    if "impact" in estimates and estimates["impact"]["ci95"][0] <= 0:
        estimates.pop("resilience", None)
        warnings.append("The impact cannot be told from zero. Supply game.impact if you know it.")
    for key, found in estimates.items():
        if found["value"] < -SURE * found["standard_error"]:
            warnings.append(f"game.{key} comes out negative, so the config has 0.")

    fitted = {key: max(float(found["value"]), 0.0) for key, found in estimates.items()}
    game = assumed.model_dump(exclude={"name", *EXTENSION_KEYS}) | read_off | fitted
    warnings += contradictions(table, game)
    return Calibration(
        game | dict(supplied),
        {key: estimates[key] for key in game if key in estimates},
        {
            key: "supplied" if key in supplied else _why_not(key)
            for key in game
            if key not in estimates | read_off
        },
        warnings,
    )
