"""Statistics and a verdict from a critic's comparisons of actions."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special, stats

from brokerjax.evaluation.critic import FORMS, Comparisons
from brokerjax.evaluation.statistics import describe, wilson_interval

_TIME_BINS = 10


def _ranking(critic: np.ndarray, draws: np.ndarray) -> dict[str, Any]:
    """`critic` is [seeds, states] and `draws` is [seeds, states, antithetic pairs]."""
    truth, pairs = draws.mean(-1), draws.shape[-1]
    noise = special.stdtrit(pairs - 1, 0.975) * draws.std(-1, ddof=1) / np.sqrt(pairs)
    decisive = np.abs(truth) > noise
    right = (1 + np.sign(critic) * np.sign(truth)) / 2  # a tie earns half, as a coin would
    # States share their seed's critic, so the spread over seeds may be the wider of the two.
    bounds = [wilson_interval(right.sum(), right.size), describe(right.mean(1))["ci95"]]
    with warnings.catch_warnings(action="ignore", category=stats.ConstantInputWarning):
        pearson = np.mean([stats.pearsonr(*seed)[0] for seed in zip(critic, truth, strict=True)])
        spearman = np.mean([stats.spearmanr(*seed)[0] for seed in zip(critic, truth, strict=True)])
    return {
        "accuracy": right.mean(),
        "ci95": np.clip([np.nanmin(bounds), np.nanmax(bounds)], 0, 1),
        "pearson": pearson,
        "spearman": spearman,
        "states": right.size,
        "decisive": {
            "count": decisive.sum(),
            "accuracy": right[decisive].mean() if decisive.any() else np.nan,
        },
    }


def _verdict(one_sided: dict[str, Any]) -> str:
    accuracy, (low, high) = one_sided["accuracy"], one_sided["ci95"]
    if low <= 0.5:
        quality = "is worse than a coin" if high < 0.5 else "cannot be told from a coin"
    else:
        quality = "is reliable" if accuracy >= 0.9 else "beats a coin but often errs"
    return f"The critic {quality} at ranking nearby actions: {accuracy:.1%} right, one-sided."


def summarise_comparisons(
    seeds: Sequence[Comparisons], curvature: np.ndarray, gap: float, horizon: float
) -> dict[str, Any]:
    """Ranking accuracy, slope error and a verdict for one or more seeds' critics."""
    step, critic, draws = (np.stack(part) for part in zip(*seeds, strict=True))
    ranking = {form: _ranking(critic[..., i], draws[:, :, i]) for i, form in enumerate(FORMS)}
    # Q is a parabola of curvature H in the action, so a slope error s moves its peak by s / 2H.
    shift = (critic - draws.mean(-1))[..., FORMS.index("centred")] / (2 * curvature[step] * gap)
    bins = step * _TIME_BINS // len(curvature)
    used = np.unique(bins)
    return {
        "ranking": ranking,
        "slope_error": {
            "rms": np.sqrt(np.mean(shift**2)),
            "time": (used + 0.5) * horizon / _TIME_BINS,
            "rms_by_time": [np.sqrt(np.mean(shift[bins == index] ** 2)) for index in used],
        },
        "verdict": _verdict(ranking["one_sided"]),
    }
