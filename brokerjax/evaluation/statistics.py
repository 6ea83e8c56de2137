"""Means, standard errors and 95% intervals, in float64. What cannot be estimated is NaN."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

TAIL_SHARE = 0.05


def t_interval(centre: float, standard_error: float, freedom: float) -> list[float]:
    reach = special.stdtrit(freedom, 0.975) * standard_error
    return [centre - reach, centre + reach]


def describe(values: ArrayLike) -> dict[str, Any]:
    """The mean of independent values, their standard deviation and Student's interval."""
    sample = np.asarray(values, np.float64)
    mean = sample.mean() if sample.size else np.nan
    std = sample.std(ddof=1) if sample.size > 1 else np.nan
    error = std / np.sqrt(max(sample.size, 1))
    return {"mean": mean, "std": std, "ci95": t_interval(mean, error, sample.size - 1)}


def difference_over_seeds(
    first: Mapping[int, float], second: Mapping[int, float]
) -> dict[str, Any]:
    """Mean of `first` less mean of `second`: paired if they have the same seeds, else Welch's."""
    if first.keys() == second.keys():
        paired = describe([first[seed] - second[seed] for seed in first])
        return {"mean": paired["mean"], "ci95": paired["ci95"], "paired": True}
    a, b = describe(list(first.values())), describe(list(second.values()))
    counts = np.array([len(first), len(second)])
    variances = np.array([a["std"], b["std"]]) ** 2 / counts
    with np.errstate(invalid="ignore"):
        freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    mean = a["mean"] - b["mean"]
    return {
        "mean": mean,
        "ci95": t_interval(mean, variances.sum() ** 0.5, freedom),
        "paired": False,
    }


def wilson_interval(successes: float, trials: int) -> list[float]:
    z = special.ndtri(0.975)
    centre = (successes + z**2 / 2) / (trials + z**2)
    reach = z * np.sqrt(successes * (trials - successes) / trials + z**2 / 4) / (trials + z**2)
    return [centre - reach, centre + reach]


def _mean(values: np.ndarray) -> tuple[float, float]:
    return values.mean(), values.std(ddof=1) / np.sqrt(values.size)


def _root_mean(squares: np.ndarray) -> tuple[float, float]:
    mean, error = _mean(squares)
    return np.sqrt(mean), error / (2 * np.sqrt(mean)) if mean else 0.0


def _expected_shortfall(values: np.ndarray) -> tuple[float, float]:
    """The mean of the worst outcomes, written as a mean over all paths to get its error."""
    threshold = np.quantile(values, TAIL_SHARE, method="inverted_cdf")
    return _mean(threshold + np.minimum(values - threshold, 0) / TAIL_SHARE)


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> tuple[float, float]:
    """A ratio of means on common paths, with its error by the delta method."""
    if not (scale := denominator.mean()):
        return np.nan, np.nan
    ratio = numerator.mean() / scale
    return ratio, _mean(numerator - ratio * denominator)[1] / abs(scale)


def _against_frozen(by_path: Mapping[str, np.ndarray]) -> dict[str, tuple[float, float]]:
    gain = by_path["payoff"] - by_path["frozen_payoff"]
    saved = by_path["frozen_lq_loss"] - by_path["lq_loss"]
    return {
        "frozen_payoff": _mean(by_path["frozen_payoff"]),
        "frozen_lq_loss": _mean(by_path["frozen_lq_loss"]),
        "payoff_gain": _mean(gain),
        "lq_loss_saved": _mean(saved),
        "gap_closed": _ratio(saved, by_path["frozen_lq_loss"]),
        "payoff_gap_closed": _ratio(gain, by_path["reference_payoff"] - by_path["frozen_payoff"]),
    }


def summarise_paths(scores: Mapping[str, ArrayLike]) -> dict[str, Any]:
    """A policy's measures from its scores on each path, with errors over paths."""
    by_path = {name: np.asarray(values, np.float64) for name, values in scores.items()}
    pnl, count = by_path["pnl"], by_path["pnl"].size
    estimates = {
        "payoff": _mean(by_path["payoff"]),
        "lq_loss": _mean(by_path["lq_loss"]),
        "action_rmse": _root_mean(by_path["squared_action_error"]),
        "clipped_share": _mean(by_path["clipped_share"]),
        "final_inventory_rms": _root_mean(by_path["final_inventory"] ** 2),
        "pnl_mean": _mean(pnl),
        "pnl_std": _root_mean((pnl - pnl.mean()) ** 2 * count / (count - 1)),
        "pnl_worst_5_percent": _expected_shortfall(pnl),
    }
    for name in ("signal", "held_out"):
        if (squares := by_path.get(f"squared_{name}_error")) is not None:
            estimates[f"{name}_rmse"] = _root_mean(squares)
    if "largest_correction" in by_path:
        estimates["largest_correction"] = by_path["largest_correction"].max(), np.nan
    if "frozen_payoff" in by_path:
        estimates |= _against_frozen(by_path)
    return {
        **{name: value for name, (value, _) in estimates.items()},
        "standard_errors": {name: error for name, (_, error) in estimates.items()},
        "ci95": {name: t_interval(*estimate, count - 1) for name, estimate in estimates.items()},
    }


def summarise_seeds(measures: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Each number in the seeds' measures, described over seeds."""
    names = dict.fromkeys(["payoff", "lq_loss", "action_rmse"])
    for run in measures:
        names |= dict.fromkeys(name for name, value in run.items() if not isinstance(value, dict))
    return {name: describe([run.get(name, np.nan) for run in measures]) for name in names}
