"""Numerical answers in training, evaluating, auditing, sweeping and reporting."""

import json
import shutil

import jax.numpy as jnp
import numpy as np
import pytest
from support import read_json, seller, tell, write_yaml

import brokerjax
from brokerjax.evaluation.samples import Sample
from brokerjax.games.option_hedging import OptionHedging
from brokerjax.numerical import choice
from brokerjax.runs import judge
from brokerjax.store.migrations import FORMAT_VERSION

RUN = seller("Seller") | {
    "game": {"name": "option_hedging", "steps": 10},
    "agent.network.actor": "mlp",
    "evaluation.answer": "auto",
}


@pytest.fixture(scope="module", autouse=True)
def rough_grids():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(choice, "_REFINING_SECONDS", {"auto": 2, "asked": 2})
        yield


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("numerical")
    claims = [{"title": "Close", "point": "default", "measure": "regret", "below": 100}]
    file = write_yaml(folder / "sweep.yaml", {"set": RUN, "claims": claims})
    (row,) = brokerjax.sweep(file, out=folder / "out")
    return row, folder / "out" / row["point"]


@pytest.fixture
def nothing_solved(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    judge._judge.cache_clear()
    yield
    judge._judge.cache_clear()


def test_regret_is_the_references_payoff_less_the_policys_and_comes_with_the_error(swept):
    row, folder = swept
    metrics = read_json(folder / "metrics.json")
    reference, run = metrics["reference"], metrics["runs"][0]

    assert (row["answer"], row["value_error"]) == ("grid", reference["value_error"])
    assert reference["regret"] == 0
    assert 0 < reference["value_error"] < 0.1 * metrics["baselines"]["whalley_wilmott"]["regret"]
    for test in (run["test"], *metrics["baselines"].values()):
        assert test["payoff"] == pytest.approx(reference["value"] - test["regret"])
        errors = test["standard_errors"]
        assert abs(test["payoff"] - test["sample_payoff"]) < 4 * errors["sample_payoff"]
        assert errors["regret"] < errors["sample_payoff"]
    assert run["curve"]["validation_regret"][-1] == pytest.approx(
        run["last_test"]["regret"], rel=0.5
    )
    (claim,) = read_json(folder.parent / "claims.json")["claims"]
    assert claim["ci95"][1] == pytest.approx(row["regret_ci95_high"] + row["value_error"])


def test_the_answer_changes_nothing_that_is_learnt_or_chosen_and_can_be_asked_for_later(
    swept, tmp_path
):
    judged = read_json(swept[1] / "metrics.json")
    blind = brokerjax.train(RUN, "evaluation.answer=none", out=tmp_path)
    later = brokerjax.evaluate(tmp_path, "evaluation.answer=grid")

    assert blind["reference"]["answer"] is blind["summary"]["regret"]["mean"] is None
    for own, theirs, again in zip(blind["runs"], judged["runs"], later["runs"], strict=True):
        assert own["chosen_update"] == theirs["chosen_update"]
        assert own["validation_payoff"] == pytest.approx(theirs["validation_payoff"], rel=1e-3)
        assert again["test"]["regret"] == pytest.approx(theirs["test"]["regret"], rel=1e-2)


def test_a_run_from_before_numerical_answers_takes_more_seeds_without_one(tmp_path):
    keys = RUN | {"extends": "quadratic"}
    brokerjax.train(keys, "evaluation.answer=none", out=tmp_path)
    stored = read_json(tmp_path / "config.json")
    del stored["exact_only"], stored["config"]["evaluation"]["answer"]
    (tmp_path / "config.json").write_text(json.dumps(stored | {"format_version": 2}))
    grown = brokerjax.train(keys, "seeds=4", out=tmp_path)

    assert read_json(tmp_path / "config.json")["format_version"] == FORMAT_VERSION
    assert [run["test"]["regret"] for run in grown["runs"]] == [None] * 4
    assert "`evaluate`" in grown["reference"]["why_no_answer"]


class Delta:
    observation_names = ("time", "price", "holding")

    def initial_carry(self, paths):
        return None

    def act(self, carry, observation):
        time, *state = observation.T
        return carry, OptionHedging(steps=10).delta(time, state)[0]


def test_an_audit_finds_the_regret_of_a_baseline(swept):
    found = brokerjax.audit(Delta(), config=RUN)
    baseline = read_json(swept[1] / "metrics.json")["baselines"]["delta"]

    assert found["regret"]["mean"] == pytest.approx(baseline["regret"], rel=1e-3)


def test_the_terminal_and_the_report_give_the_error_and_the_band(
    swept, tmp_path, capsys, monkeypatch
):
    folder = shutil.copytree(swept[1], tmp_path / "run")
    _, printed, _ = tell(capsys, monkeypatch, "evaluate", folder)
    page, error = brokerjax.report(folder).read_text(), f"{swept[0]['value_error']:.2g} above it"

    assert error in " ".join(printed.split()) and "n/a" not in printed
    for part in (error, "no-trade band", "In which states the regret arises"):
        assert part in page


def test_a_game_is_solved_once_and_again_when_it_changes(nothing_solved, monkeypatch):
    solves, solve = [], choice.numerical_answer
    monkeypatch.setattr(
        choice, "numerical_answer", lambda *given: solves.append(1) or solve(*given)
    )
    first = brokerjax.solve(RUN)
    judge._judge.cache_clear()  # as in another process

    assert (brokerjax.solve(RUN), len(solves)) == (first, 1)
    assert brokerjax.solve(RUN, "game.half_spread=0.004")["value"] < first["value"]


def test_an_answer_whose_error_is_not_small_is_withheld(nothing_solved, monkeypatch, tmp_path):
    monkeypatch.setattr("brokerjax.numerical.grid.STANDARD_ERRORS", 1e6)
    metrics = brokerjax.train(RUN, out=tmp_path / "run")

    assert "is not small beside the regret of the best baseline" in metrics["answer_withheld"]
    assert metrics["status"] == "done"
    assert metrics["reference"]["answer"] is metrics["summary"]["regret"]["mean"] is None


def test_a_policy_above_the_upper_end_contradicts_the_answer():
    noise = np.random.default_rng(0).normal(0, 0.01, 2000)

    def doubt(gain):
        scores = {"payoff": 1 + gain + noise, "regret": -gain - noise}
        return Sample(scores, value=1.0, error=0.01).contradiction("it")

    assert doubt(0.009) is None
    assert "at most 0.01 above" in doubt(0.013)


def test_auto_says_which_key_asks_for_a_slow_answer():
    with pytest.raises(brokerjax.InputError, match=r"minutes, so evaluation\.answer=bracket asks"):
        brokerjax.solve(None, "game.half_spread=0.05")


def test_the_options_price_delta_and_band_are_the_textbook_ones():
    game, at_the_money = OptionHedging(horizon=1, half_spread=0.01), jnp.array([100.0, 0.0])
    # Black–Scholes with no interest: delta is N(0.1), gamma 0.019848, and the price 7.9656.
    width = (1.5 * 0.01 * 100 * 0.019848**2) ** (1 / 3)
    expiring = OptionHedging(horizon=1, steps=1)

    assert game.delta(0.0, at_the_money)[0] == pytest.approx(0.53983, abs=1e-5)
    assert game.whalley_wilmott(0.0, at_the_money)[0] == pytest.approx(0.53983 - width, abs=1e-4)
    assert game.whalley_wilmott(0.0, jnp.array([100.0, 0.5]))[0] == 0
    premium = expiring.profit(0.0, at_the_money, jnp.zeros(1), -jnp.ones(1))
    assert premium == pytest.approx(7.9656, abs=1e-3)
