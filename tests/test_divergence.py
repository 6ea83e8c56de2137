"""A run is done only if its result means something, and a gain over a rule is paired."""

import re
import shutil
from functools import partial

import numpy as np
import pytest
from support import contents, read_json, seller, tell, write_yaml

import brokerjax
from brokerjax.reporting import sections
from brokerjax.reporting.conduct import Plot, rules_on_curve_paths
from brokerjax.store.folder import RunFolder
from brokerjax.sweeps.claims import verdict, with_diverged
from brokerjax.sweeps.file import Claim


@pytest.fixture
def say(capsys, monkeypatch):
    return partial(tell, capsys, monkeypatch)


@pytest.fixture(scope="module")
def venues(tmp_path_factory):
    """A sweep in a game with no key and two actions. Its last point explodes."""
    folder = tmp_path_factory.mktemp("venues")
    sweep = {
        "set": seller("TwoVenues") | {"evaluation.answer": "none"},
        "variants": {"default": {"extends": "quadratic"}},  # whose inputs have no limit
        "grid": {"agent.learning_rate": [1e-2, 3e-3, 0.3]},
    }
    brokerjax.sweep(write_yaml(folder / "sweep.yaml", sweep), out=folder / "out")
    return folder / "out"


def texts(figure):
    figure.draw_without_rendering()
    return [text.get_text() for text in figure.findobj(lambda part: hasattr(part, "get_text"))]


def plots(found):
    return {section.name: section.figure for section in found if isinstance(section, Plot)}


def test_a_closed_loop_that_explodes_with_finite_weights_is_stopped_early(tmp_path, say):
    keys = seller("Seller") | {"agent.network.actor": "mlp", "agent.learning_rate": 100.0}
    keys |= {"extends": "quadratic", "training.validations": 10}
    status, _, errors = say(
        "train", write_yaml(tmp_path / "run.yaml", keys), "--out", tmp_path / "run"
    )
    metrics = read_json(tmp_path / "run" / "metrics.json")

    assert (status, metrics["status"], metrics["summary"]["regret"]["mean"]) == (
        1,
        "diverged",
        None,
    )
    assert "closed loop exploded" in errors
    for run in metrics["runs"]:
        assert np.isfinite(run["curve"]["validation_payoff"]).all()
        assert 0 < run["transitions"] < 128_000


def test_a_learner_that_does_no_better_than_nothing_is_done(tmp_path):
    metrics = brokerjax.train(seller("Seller"), "agent.learning_rate=1e-7", out=tmp_path)

    assert metrics["status"] == "done"
    assert metrics["summary"]["regret"]["mean"] > 0.9 * metrics["baselines"]["idle"]["regret"]
    assert not any(run["untrained"] for run in metrics["runs"])


def test_an_actor_that_never_gets_a_gradient_is_reported(tmp_path, say):
    file = write_yaml(tmp_path / "run.yaml", seller("Deaf"))
    status, _, errors = say("train", file, "--out", tmp_path / "run")

    assert (status, "never got a gradient" in errors) == (0, True)
    assert all(run["untrained"] for run in read_json(tmp_path / "run" / "metrics.json")["runs"])


def test_a_rare_nan_is_laid_at_the_games_door_wherever_it_is_met(tmp_path, say):
    few = ("evaluation.paths=8", "evaluation.selection_paths=8", "evaluation.validation_paths=8")
    file, named = (
        write_yaml(tmp_path / "run.yaml", seller("SeldomNan") | {"evaluation.answer": "none"}),
        "SeldomNan.step makes the reward NaN",
    )

    status, _, errors = say("train", file, "evaluation.paths=20000", "--out", tmp_path / "test")
    assert (status, named in errors, (tmp_path / "test").exists()) == (2, True, False)

    status, _, errors = say(
        "train", file, *few, "training.transitions=2e6", "--out", tmp_path / "long"
    )
    assert (status, named in errors, "learning_rate" in errors) == (1, True, False)

    assert say("train", file, *few, "game.limit=3", "--out", tmp_path / "run")[0] == 0
    status, _, errors = say(
        "evaluate", tmp_path / "run", "evaluation.paths=20000", "game.limit=1.25"
    )
    assert (status, named in errors) == (2, True)


def test_the_gain_over_a_rule_is_paired_and_the_same_through_every_door(venues, say):
    folder = venues / "000-default"
    metrics, compared = read_json(folder / "metrics.json"), brokerjax.compare(folder, "even")
    gain, rule = metrics["payoff_over"]["even"], metrics["baselines"]["even"]

    assert list(metrics["payoff_over"]) == ["idle", "even", "all_lit"]
    assert gain["mean"] == pytest.approx(metrics["summary"]["payoff"]["mean"] - rule["payoff"])
    assert np.ptp(metrics["runs"][0]["payoff_over"]["even"]["ci95"]) < np.ptp(
        rule["ci95"]["payoff"]
    )
    assert brokerjax.evaluate(folder)["payoff_over"]["even"]["ci95"] == pytest.approx(
        gain["ci95"], rel=1e-4
    )
    assert compared["difference"]["payoff"]["ci95"] == pytest.approx(gain["ci95"], rel=0.05)
    assert brokerjax.compare("even", folder)["difference"]["payoff"]["mean"] == pytest.approx(
        -gain["mean"]
    )
    status, _, errors = say("compare", folder, "odd")
    assert (status, "idle, even, all_lit" in errors) == (2, True)
    for words in (["evaluate", folder], ["compare", folder, "even"], ["summarise", venues]):
        status, printed, _ = say(*words)
        assert (status, "n/a" in printed) == (0, False)
    assert re.search(r"idle +[\d.]+ ± [\d.]+ +better", say("evaluate", folder)[1])


def test_a_games_figures_show_every_action_and_rule_on_the_curves_own_paths(venues):
    folder = RunFolder(venues / "000-default")
    drawn, rules = plots(sections.run_sections(folder)), rules_on_curve_paths(folder)
    (curves,), runs = drawn["learning-curves"].axes, folder.metrics()["runs"]

    for name in ("sample-paths", "actions"):
        assert {"lit", "dark", "held", "signal"} <= set(texts(drawn[name]))
    for name in ("learning-curves", "against-hedges"):
        assert {"idle", "even", "all_lit"} <= set(texts(drawn[name]))
    assert rules["even"]["payoff"] != pytest.approx(folder.metrics()["baselines"]["even"]["payoff"])
    payoffs = np.median([run["curve"]["validation_payoff"] for run in runs], 0)
    best = max(rule["payoff"] for rule in rules.values())
    np.testing.assert_allclose(curves.lines[1].get_ydata(), payoffs - best)
    assert all(re.fullmatch(r"-?(0\.0*)?[01]0*", f"{tick:g}") for tick in curves.get_yticks())


def test_every_figure_of_a_sweep_shows_what_diverged(venues):
    rows = read_json(venues / "summary.json")
    drawn = plots(sections.sweep_sections(venues))

    assert [(row["rank"], row["diverged"]) for row in rows][1:] == [(2, 0), (None, 2)]
    for name in ("game-0-curves", "game-0-heat-map-0", "game-0-comparisons"):
        assert sum("diverged" in text for text in texts(drawn[name])) >= 2, name


@pytest.mark.parametrize(
    ("measure", "test", "diverged", "holds"),
    [
        ("regret", {"below": 0}, [0, 0], "yes"),
        ("regret", {"below": 0}, [1, 0], "unclear"),
        ("regret", {"below": 0}, [0, 1], "yes"),
        ("regret", {"above": 0}, [0, 1], "no"),
        ("payoff", {"below": 0}, [1, 0], "yes"),
        ("payoff", {"below": 0}, [0, 1], "unclear"),
        ("regret", {"covers": -1.5}, [1, 0], "unclear"),
        ("curve.kl", {"below": 0}, [0, 1], "unclear"),
    ],
)
def test_a_claim_counts_a_diverged_seed_against_its_point(measure, test, diverged, holds):
    claim = Claim(title="", point="a", minus="b", measure=measure, **test)

    assert verdict(claim, *with_diverged(claim, [-2, -1], diverged)) == holds


def test_a_report_can_go_elsewhere_and_leaves_its_folder_alone(venues, tmp_path, monkeypatch):
    folder = shutil.copytree(venues / "002-default", tmp_path / "run")
    before = contents(folder)

    assert "2 of 2 seeds diverged" in brokerjax.report(folder, out=tmp_path / "page").read_text()
    with pytest.raises(brokerjax.InputError, match="already holds other files"):
        brokerjax.report(folder, out=tmp_path)
    monkeypatch.setattr("os.access", lambda *_: False)  # tests may run as root
    with pytest.raises(brokerjax.InputError, match="--out"):
        brokerjax.report(folder)
    assert contents(folder) == before
