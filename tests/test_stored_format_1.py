"""What release 0.1.0 stored must open, act the same, resume and take more seeds for ever.

The archive stands for what users have on disk, so it is never made again.
"""

import hashlib
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import DATA, contents, read_json

import brokerjax

ARCHIVE = DATA / "release-0.1.0.zip"
EXPECTED = json.loads(zipfile.Path(ARCHIVE, "expected.json").read_text())


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    monkeypatch.chdir(tmp_path)


def train(name, *changes, **options):
    """The command that made the run, less the key that the changelog says to drop."""
    run = EXPECTED["runs"][name]
    overrides = {key: value for key, value in run["overrides"].items() if key != "training.fused"}
    return brokerjax.train(run["preset"], overrides, *changes, **options)


def test_the_archive_is_the_original():
    assert hashlib.sha256(ARCHIVE.read_bytes()).hexdigest() == (
        "232d6c34aa8b6406c817c4045d4e25d433fa45004ec916d191e58d089403a393"
    )


@pytest.mark.parametrize("name", EXPECTED["runs"])
def test_a_policy_acts_and_values_as_it_did(name):
    policy, expected = brokerjax.load_policy(name), EXPECTED["runs"][name]
    carry, actions, values = policy.initial_carry(3), [], []
    for observation in expected["observations"]:
        if expected["values"]:
            values.append(policy.value(carry, observation))
        carry, action = policy.act(carry, observation)
        actions.append(action)

    assert list(policy.observation_names) == expected["observation_names"]
    np.testing.assert_allclose(actions, expected["actions"], rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(values, expected["values"], rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    "name", ["published", "recurrent", "residual", "a3c", "sac", "dqn", "iql", "kalman"]
)
def test_a_run_resumes_from_its_checkpoint_and_takes_another_seed(name):
    (before,) = read_json(Path(name, "metrics.json"))["runs"]
    Path(name, "metrics.json").unlink()
    shutil.rmtree(Path(name, "policies"))

    old, new = train(name, "seeds=2", out=name)["runs"]

    assert old["validation_payoff"] == pytest.approx(before["validation_payoff"], rel=1e-3)
    assert old["curve"]["validation_payoff"] == before["curve"]["validation_payoff"]
    assert (new["seed"], new["status"]) == (1, "done")


@pytest.mark.parametrize("name", EXPECTED["stopped"])
def test_the_same_command_finds_a_stopped_run_and_ends_as_the_unbroken_one_did(name):
    (unbroken,), folders = (
        read_json(Path(name, "metrics.json"))["runs"],
        set(Path("runs").iterdir()),
    )
    logged = json.loads(Path(EXPECTED["stopped"][name], "progress.jsonl").read_text())

    (run,) = train(name)["runs"]

    assert set(Path("runs").iterdir()) == folders
    assert run == read_json(Path(EXPECTED["stopped"][name], "metrics.json"))["runs"][0]
    assert run["curve"]["validation_payoff"][0] == logged["validation_payoff"]
    assert brokerjax.evaluate(EXPECTED["stopped"][name])["uses_hint"] is True
    assert run["validation_payoff"] == pytest.approx(unbroken["validation_payoff"], rel=1e-3)


def test_a_sweep_is_reported_and_takes_more_seeds():
    before = {row["point"]: row for row in read_json(Path("sweep/summary.json"))}

    assert "Faster is better" in brokerjax.report("sweep").read_text()
    for row in brokerjax.sweep("sweep.yaml", out="sweep"):
        assert row["validation_payoff"] == before[row["point"]]["validation_payoff"]
        assert row["payoff_ci95_low"] < before[row["point"]]["payoff_ci95_low"]
        assert row["ranking_accuracy_without_critic"] == 0.5
    first = read_json(Path("sweep/000-slow/metrics.json"))["runs"][0]["test"]
    assert [row["seeds"] for row in brokerjax.sweep("sweep.yaml", "seeds=3", out="sweep")] == [3, 3]
    again = read_json(Path("sweep/000-slow/metrics.json"))["runs"][0]
    assert again["format_1_test"]["ci95"].items() >= first["ci95"].items()
    assert again["format_1_test"]["regret"] == first["lq_loss"]
    assert again["test"]["sample_payoff"] == pytest.approx(first["payoff"], rel=1e-3)


@pytest.mark.parametrize("log", ["log.parquet", "log.csv"])
def test_a_log_calibrates_as_it_did(log):
    found, before = brokerjax.calibrate(log)["game"], EXPECTED["calibration"]
    before = {key: value for key, value in before.items() if key != "action_limit"}

    assert {key: found[key] for key in before} == pytest.approx(before, rel=1e-3, abs=1e-6)
    assert found["action_limit"] is None  # a default with units is no longer assumed


def test_a_sweep_grows():
    before = contents(Path("sweep/001-fast"))
    text = (
        Path("sweep.yaml")
        .read_text()
        .replace("variants:\n", "variants:\n  new: {agent.clip_range: 0.1}\n")
    )
    Path("sweep.yaml").write_text(text.replace("diagnose: true", "diagnose: false"))

    rows = brokerjax.sweep("sweep.yaml", out="sweep")

    assert {(row["point"], row["status"]) for row in rows} == {
        (name, "done") for name in ("000-slow", "001-fast", "002-new")
    }
    assert contents(Path("sweep/001-fast")) == before
