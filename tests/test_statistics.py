import numpy as np
import pytest
from scipy import stats

from brokerjax.evaluation.statistics import (
    describe,
    difference_over_seeds,
    summarise_paths,
    wilson_interval,
)

A, B = [1.0, 4.0, 2.0, 8.0], [0.5, 3.0, 2.5, 6.0]


def test_intervals_match_scipy():
    paired = difference_over_seeds(dict(enumerate(A)), dict(reversed(list(enumerate(B)))))
    unpaired = difference_over_seeds(dict(enumerate(A)), dict(enumerate(B[:3], start=9)))
    welch = stats.ttest_ind(A, B[:3], equal_var=False)

    assert describe(A)["ci95"] == pytest.approx(stats.ttest_1samp(A, 0).confidence_interval())
    assert paired["ci95"] == pytest.approx(stats.ttest_rel(A, B).confidence_interval())
    assert unpaired["ci95"] == pytest.approx(welch.confidence_interval())
    wilson = stats.binomtest(62, 120).proportion_ci(method="wilson")
    assert wilson_interval(62, 120) == pytest.approx(wilson)


def test_one_seed_has_a_mean_but_no_interval():
    described = describe([3.0])
    assert described["mean"] == 3
    assert np.isnan([described["std"], *described["ci95"]]).all()


def test_intervals_over_paths_cover_the_truth_at_about_their_stated_rate():
    truth = {
        "payoff": 0,
        "action_rmse": 2,
        "final_inventory_rms": 2,
        "pnl_std": 2,
        "pnl_worst_5_percent": -2 * stats.norm.pdf(stats.norm.ppf(0.05)) / 0.05,
    }
    covered = dict.fromkeys(truth, 0)
    for sample in np.random.default_rng(0).normal(0, 2, (400, 2000)):
        scores = dict.fromkeys(
            ["payoff", "lq_loss", "clipped_share", "final_inventory", "pnl"], sample
        )
        intervals = summarise_paths(scores | {"squared_action_error": sample**2})["ci95"]
        for name, value in truth.items():
            covered[name] += intervals[name][0] < value < intervals[name][1]

    assert all(0.91 < count / 400 < 0.985 for count in covered.values()), covered
