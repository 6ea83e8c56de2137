import numpy as np
import pytest
from scipy import stats

from brokerjax.evaluation.samples import Sample
from brokerjax.evaluation.statistics import (
    Seeds,
    describe,
    difference_over_seeds,
    summarise_seeds,
    wilson_interval,
)

A, B = [1.0, 4.0, 2.0, 8.0], [0.5, 3.0, 2.5, 6.0]


def test_intervals_match_scipy():
    paired = difference_over_seeds(Seeds(dict(enumerate(A))), Seeds(dict([*enumerate(B)][::-1])))
    unpaired = difference_over_seeds(Seeds(dict(enumerate(A))), Seeds(dict(enumerate(B[:3], 9))))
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
        scores = dict.fromkeys(["payoff", "lq_loss", "clipped_share", "pnl"], sample)
        squares = dict.fromkeys(["squared_action_error", "squared_final_inventory"], sample**2)
        intervals = Sample(scores | squares).summary()["ci95"]
        for name, value in truth.items():
            covered[name] += intervals[name][0] < value < intervals[name][1]

    assert all(0.91 < count / 400 < 0.985 for count in covered.values()), covered


@pytest.mark.parametrize("seed_spread", [0, 0.01, 0.3])
def test_a_summary_covers_the_error_of_seeds_and_of_the_paths_that_they_share(seed_spread):
    random, covered, covered_by_seeds = np.random.default_rng(0), 0, 0
    for _ in range(1000):
        scores = random.normal(size=200) + seed_spread * random.normal(size=(4, 1))
        tests = [Sample({"payoff": own}).summary() for own in scores]
        summary = summarise_seeds(tests, learns=seed_spread > 0)["payoff"]
        covered += summary["ci95"][0] < 0 < summary["ci95"][1]
        covered_by_seeds += summary["ci95_over_seeds"][0] < 0 < summary["ci95_over_seeds"][1]

    assert 0.92 < covered / 1000 < 0.99
    assert covered_by_seeds / 1000 < 0.5 or seed_spread == 0.3


def test_a_size_gets_no_negative_bound_and_an_unmet_event_is_not_impossible():
    lone = np.eye(50)[0]
    scores = {"payoff": lone, "clipped_share": 0 * lone}
    tests = [Sample(scores | {"lq_loss": k * lone}).summary() for k in (1, 9)]
    summary = summarise_seeds(tests, learns=True)

    assert 0 < tests[0]["ci95"]["lq_loss"][0] < 0.02 < tests[0]["ci95"]["lq_loss"][1]
    assert summary["lq_loss"]["ci95"][0] == summary["lq_loss"]["ci95_over_seeds"][0] == 0
    assert summary["clipped_share"]["ci95"] == pytest.approx([0, 3 / 50])
