"""Work that builds on earlier work: sweeps that grow, runs that carry on, and gathered folders."""

import logging
import runpy
import shutil
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from support import SMALL, arguments, command, contents, read_json, strict_json, write_yaml

import brokerjax

RATE, CLIP = "agent.learning_rate", "agent.clip_range"
SHORT = SMALL | {"training.transitions": 4000}


def test_a_sweep_grows_in_any_order_and_keeps_what_it_drops(tmp_path):
    out = tmp_path / "out"

    def run(**content):
        rows = brokerjax.sweep(write_yaml(tmp_path / "s.yaml", {"set": SHORT} | content), out=out)
        return {row["point"]: (row[RATE], row["status"]) for row in rows}

    run(grid={RATE: [1e-3, 2e-3]})
    before = {name: contents(out / name) for name in ("000-default", "001-default")}
    grown = run(
        grid={CLIP: [0.2], RATE: [3e-3, 2e-3]},
        variants={"calm": {"agent.exploration": 0.1}, "renamed": {}},
    )

    assert grown == {
        "000-default": (1e-3, "dropped"),
        "001-default": (2e-3, "done"),
        "002-calm": (3e-3, "done"),
        "003-calm": (2e-3, "done"),
        "004-renamed": (3e-3, "done"),
    }
    assert run(grid={RATE: [1e-3]})["000-default"] == (1e-3, "done")
    assert {name: contents(out / name) for name in before} == before


def test_more_random_points_keep_the_first_ones(tmp_path):
    def run(points):
        search = {"points": points, "space": {RATE: {"log_uniform": [1e-4, 1e-2]}}}
        file = write_yaml(tmp_path / "s.yaml", {"set": SHORT, "random": search})
        rows = brokerjax.sweep(file, out=tmp_path / "out")
        return {(row["point"], row["status"], row["train_seconds"]) for row in rows}

    assert run(2) < run(4)


def test_a_run_starts_as_its_source_ended_even_in_another_market(trained, tmp_path):
    source = shutil.copytree(trained, tmp_path / "source")
    market, start = "game.flow_volatility=70", {"training.start_from": source}
    still = brokerjax.train(
        SHORT, market, start, f"{RATE}=1e-12", "seeds=[1,0]", out=tmp_path / "a"
    )
    moved = brokerjax.evaluate(source, market)["runs"]

    for run, old in zip(still["runs"], reversed(moved), strict=True):
        assert run["test"]["regret"] == pytest.approx(old["test"]["regret"], rel=1e-4)
    assert (still["started_from"]["folder"], still["started_from"]["transitions"]) == (
        str(source),
        240_000,
    )
    shutil.rmtree(source)
    shutil.rmtree(tmp_path / "a" / "checkpoints")
    (tmp_path / "a" / "metrics.json").unlink()
    again = brokerjax.train(tmp_path / "a" / "config.json", out=tmp_path / "a")
    assert again["summary"] == still["summary"]


def test_carrying_on_beats_starting_afresh_after_a_change_of_cost(trained, tmp_path):
    changes = {"game.execution_cost": 0.0024, "training.transitions": 4000, RATE: 5e-4}
    warm, cold = (
        brokerjax.train(SMALL, changes, start, out=tmp_path / name)["summary"]["regret"]["mean"]
        for name, start in {"warm": {"training.start_from": trained}, "cold": {}}.items()
    )
    frozen = brokerjax.evaluate(trained, "game.execution_cost=0.0024")["summary"]["regret"]["mean"]

    assert warm < frozen < cold


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"agent.network.hidden": [8]}, r"agent.network.hidden \(\[32, 32\] against \[8\]\)"),
        ({"agent.name": "td3"}, r"agent.network.critic \(quadratic\+mlp against quadratic\)"),
        ({"game.name": "execution"}, "game.name"),
        ({"seeds": 3}, "no trained seed 2"),
        ({"agent.name": "hedge"}, "no networks"),
        ({"training.start_from": "nowhere"}, "not a run folder"),
    ],
)
def test_a_start_that_does_not_fit_names_the_keys(changes, message, trained, tmp_path):
    start = {"game.steps": 50, "seeds": 2, "training.start_from": trained}
    with pytest.raises(brokerjax.InputError, match=message):
        brokerjax.train(start, changes, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_an_optuna_study_compiles_once_and_its_runs_are_summarised(tmp_path, monkeypatch, caplog):
    small = {key: SHORT[key] for key in SHORT if key != "agent.exploration"}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        sys, "argv", ["", *arguments(small), "training.steps=null", "agent.decisions=null"]
    )
    with jax.log_compiles(), caplog.at_level(logging.WARNING, "jax"):
        study = runpy.run_path(str(Path(__file__).parents[1] / "examples/optuna_study.py"))["study"]
    folders, before = sorted(Path("runs/study").iterdir()), contents(Path("runs"))

    rows = strict_json(command("summarise", *folders, "--out", "all", "--json").stdout)

    assert sum(line.startswith("Compiling jit(advance)") for line in caplog.messages) == 1
    assert rows == read_json(Path("all/summary.json"))
    assert [column for column in rows[0] if "." in column] == [RATE, "agent.exploration"]
    assert (rows[0]["point"], rows[0][RATE]) == (
        f"{study.best_trial.number:03d}",
        study.best_params["learning_rate"],
    )
    assert np.all(np.diff([row["validation_payoff"] for row in rows]) <= 0)
    assert Path("all/report.html").exists()
    assert contents(Path("runs")) == before
    with pytest.raises(brokerjax.InputError, match="not a run folder"):
        brokerjax.summarise("runs")
