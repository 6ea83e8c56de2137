"""Statistics and a verdict from a critic's comparisons of actions."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy import special

from brokerjax.evaluation.critic import FORMS, Comparisons
from brokerjax.evaluation.statistics import describe, wilson_interval
from brokerjax.evaluation.verdict import verdict
from brokerjax.exact.answers import LinearAnswer
from brokerjax.exact.solution import Problem
from brokerjax.settings import Record

_TIME_BINS = 10
_NEGLIGIBLE = 1e-4


def _ranking(critic: np.ndarray, empty: np.ndarray, *, draws: np.ndarray) -> Record:
    """Each critic's view is [seeds, states], and `draws` is [seeds, states, antithetic pairs]."""
    from scipy import stats  # takes half a second, which training is spared

    truth, pairs = draws.mean(-1), draws.shape[-1]
    noise = special.stdtrit(pairs - 1, 0.975) * draws.std(-1, ddof=1) / np.sqrt(pairs)
    decisive = np.abs(truth) > noise
    # A tie earns half, as a coin would.
    right, right_without = ((1 + np.sign(view) * np.sign(truth)) / 2 for view in (critic, empty))
    # States share their seed's critic, so the spread over seeds may be the wider of the two.
    bounds = [wilson_interval(right.sum(), right.size), describe(right.mean(1))["ci95"]]
    with warnings.catch_warnings(action="ignore", category=stats.ConstantInputWarning):
        pearson = np.mean([stats.pearsonr(*seed)[0] for seed in zip(critic, truth, strict=True)])
        spearman = np.mean([stats.spearmanr(*seed)[0] for seed in zip(critic, truth, strict=True)])
    return {
        "accuracy": right.mean(),
        "accuracy_without_critic": right_without.mean(),
        "ci95": np.clip([np.nanmin(bounds), np.nanmax(bounds)], 0, 1),
        "pearson": pearson,
        "spearman": spearman,
        "states": right.size,
        "decisive": {
            "count": decisive.sum(),
            "accuracy": right[decisive].mean() if decisive.any() else np.nan,
            "accuracy_without_critic": right_without[decisive].mean() if decisive.any() else np.nan,
        },
    }


def _slope_error(
    step: np.ndarray, errors: np.ndarray, gaps: np.ndarray, problem: Problem
) -> Record:
    # Q is a parabola of curvature H in the action, so a slope error s moves its peak by s / 2H.
    game, answer = problem.dynamics.game, problem.answer
    tried = np.arange(step.shape[-1]) % len(gaps)
    bend = answer.curvature[step, tried, tried] if isinstance(answer, LinearAnswer) else np.nan
    shift, bins = errors / (2 * bend * gaps[tried]), step * _TIME_BINS // game.steps
    used = np.unique(bins)
    return {
        "rms": np.sqrt(np.mean(shift**2)),
        "time": (used + 0.5) * game.horizon / _TIME_BINS,
        "rms_by_time": [np.sqrt(np.mean(shift[bins == index] ** 2)) for index in used],
    }


def _without_rounding(differences: np.ndarray) -> np.ndarray:
    """A difference that is negligible beside the other form's in the same state is a tie."""
    largest = np.abs(differences).max(-1, keepdims=True)
    return np.where(np.abs(differences) < _NEGLIGIBLE * largest, 0, differences)


def summarise_comparisons(
    seeds: Sequence[Comparisons], gaps: np.ndarray, problem: Problem
) -> Record:
    """Ranking accuracy, slope error and a verdict for one or more seeds' critics."""
    step, critic, empty, draws = (np.stack(part) for part in zip(*seeds, strict=True))
    views = np.array([_without_rounding(critic), _without_rounding(empty)])
    ranking = {form: _ranking(*views[..., i], draws=draws[:, :, i]) for i, form in enumerate(FORMS)}
    errors = (critic - draws.mean(-1))[..., FORMS.index("centred")]
    return {
        "ranking": ranking,
        "slope_error": _slope_error(step, errors, gaps, problem),
        **verdict(ranking["centred"]),
    }
