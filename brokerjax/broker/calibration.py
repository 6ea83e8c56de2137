"""The game's parameters from a log, with standard errors from a jackknife over episodes."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from brokerjax.broker.contradictions import SURE, contradictions, never_unwinds
from brokerjax.broker.estimates import DirectEstimates, Line, Values, unexplained_drift
from brokerjax.broker.game import COSTS, EXTENSION_KEYS, Broker
from brokerjax.broker.informed import InformedOrders
from brokerjax.errors import InputError
from brokerjax.evaluation.statistics import t_interval
from brokerjax.logs.schema import FILLS
from brokerjax.logs.table import LogTable
from brokerjax.settings import Record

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
    "informed_fee": "the log has no informed flow, so it is too high for any",
}
_ALMOST_WHOLE = 0.9  # the informed trader's rule goes by the time left, which a short day obscures
_FASTEST = 0.99  # reversion, for each step


class Calibration(NamedTuple):
    game: Record
    estimates: dict[str, Record]
    not_estimated: dict[str, str]  # key -> why
    warnings: list[str]


def _jackknife(estimator: Callable[[np.ndarray], Values], episodes: int) -> Record:
    """Leaving out whole episodes allows for any dependence inside one."""
    groups = np.arange(episodes) % (count := min(_GROUPS, episodes))
    without = [estimator(groups != group) for group in range(count) if count > 1]
    found = {}
    for key, value in estimator(groups >= 0).items():
        spread = np.std([values[key] for values in without] or np.nan) * (count - 1) ** 0.5
        error = np.hypot(spread, _ROUNDING * value)
        interval = t_interval(value, error, count - 1)
        found[key] = {"value": value, "standard_error": error, "ci95": interval}
    return found


def _within_reach(values: Values, dt: float) -> Values:
    """No rate may undo more than everything in one step."""
    rates = ("reversion", "resilience")
    return {k: min(v, _FASTEST / dt) if k.endswith(rates) else v for k, v in values.items()}


def _stand_ins(table: LogTable, known: Record) -> Record:
    """For what may not be estimated: none of it, or the default in proportion to the log."""
    if "execution_cost" not in known:
        raise InputError(
            "The log has too few hedges to show their cost. Supply game.execution_cost: the "
            "premium over midprice for each unit of hedge_speed."
        )
    usual, cost, horizon = Broker(), known["execution_cost"], table.horizon
    fee = known.get("informed_fee", 1e6 * cost)
    rates = {key: getattr(usual, key) / horizon for key in ("signal_reversion", "flow_reversion")}
    return _within_reach(rates, table.dt) | {
        "informed_fee": fee,
        "uninformed_fee": cost,
        "broker_terminal_penalty": cost / usual.execution_cost / horizon,
        "informed_terminal_penalty": fee / usual.informed_fee / horizon,
        "impact": 0.0,
        "signal_volatility": 0.0,
        "action_limit": None,
    }


def refuse_wrong_signs(costs: Values) -> None:
    for key, value in costs.items():
        if key in COSTS.values() and value <= 0:
            raise InputError(
                f"{_SOURCES[key]} does not rise with the speed of buying, so game.{key} would be "
                f"{value:.3g}. Check the signs, or supply game.{key}."
            )


def _from_orders(
    table: LogTable, game: Broker, direct: DirectEstimates, supplied: Record
) -> tuple[Record, float]:
    """Estimates from the informed flow, and the share of it that they leave unexplained."""

    table, everything = (
        table.only(slice(np.sum(table.lengths >= _ALMOST_WHOLE * table.steps))),
        table,
    )

    def given(kept: np.ndarray) -> Values:
        own = direct(np.pad(kept, (0, everything.episodes - len(kept)), constant_values=True))
        return _within_reach({k: v for k, v in own.items() if k not in supplied}, table.dt)

    # Even a logged signal's reversion is refitted: its sampling error would swamp the impact.
    keys = [key for key in ("impact", "resilience") if key not in supplied] + ["signal_reversion"]
    orders = InformedOrders(table, game, keys)
    orders.fit(given(np.ones(table.episodes, bool)))
    found = _jackknife(lambda kept: orders(kept, given(kept)), table.episodes)
    return {k: v | {"source": "informed_flow"} for k, v in found.items()}, orders.unexplained_share


def _from_prices(table: LogTable, known: Mapping[str, float]) -> Record | None:
    line = Line(
        table.columns["hedge_speed"][:, :-1], unexplained_drift(table, known), table.has_next
    )
    found = _jackknife(lambda kept: {"impact": line.slope(kept)}, table.episodes)["impact"]
    return found | {"source": "midprice"} if line.varies else None


def _why_not(key: str) -> str:
    return _WHY_NOT.get(key.rpartition("_")[2]) or _WHY_NOT.get(
        key, "nothing in this log varies with it"
    )


def calibrate(table: LogTable, assumed: Broker, supplied: Record) -> Calibration:
    """`assumed` holds the `supplied` values, which are not estimated, and defaults for the rest."""
    c, direct, warnings = table.columns, DirectEstimates(table), list(table.warnings)
    if table.episodes == 1:
        warnings.append("Standard errors need at least two episodes, and the log has one.")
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
    known = {key: found["value"] for key, found in estimates.items()}
    refuse_wrong_signs(known)
    stand_ins = _stand_ins(table, known | dict(supplied))
    if "informed_fee" in direct.costs and never_unwinds(table):
        stand_ins["informed_terminal_penalty"] = 0.0
        warnings.append(
            "Informed clients do not unwind by the end of the day. A hedge that counts on it loses "
            "heavily, so game.informed_terminal_penalty is 0 unless you supply another."
        )
    assumed = assumed.model_copy(update=stand_ins | read_off | dict(supplied))
    if "informed_fee" in direct.costs:
        found, share = _from_orders(table, assumed, direct, supplied)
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
    fitted, unlimited = _within_reach(fitted, table.dt), fitted
    for key in (key for key in fitted if fitted[key] < unlimited[key]):
        warnings.append(
            f"game.{key} is too fast for these steps, so the config has the most allowed."
        )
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
