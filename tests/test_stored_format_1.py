"""What release 0.1.0 stored must open, act the same, resume and take more seeds for ever.

The archive stands for what users have on disk, so it is never made again.
"""

import hashlib
import json
import shutil
import zipfile
from pathlib import Path

import jax
import numpy as np
import pytest
from support import DATA, contents, read_json, write_yaml

import brokerjax
from brokerjax.broker.game import Broker

ARCHIVE = DATA / "release-0.1.0.zip"
LISTING = "sweep/sweep.json"
EXPECTED = json.loads(zipfile.Path(ARCHIVE, "expected.json").read_text())


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    monkeypatch.chdir(tmp_path)


def carry_on(folder, *changes):
    return brokerjax.train(Path(folder, "config.json"), *changes, out=folder)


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

    old, new = carry_on(name, "seeds=2")["runs"]

    if name == "dqn":  # 0.1.0 saved an earlier policy, on a gain that is not clear
        assert before["chosen_update"] < old["chosen_update"] == old["curve"]["update"][-1]
    else:
        assert old["validation_payoff"] == pytest.approx(before["validation_payoff"], rel=1e-3)
    assert old["curve"]["validation_payoff"] == before["curve"]["validation_payoff"]
    assert (new["seed"], new["status"]) == (1, "done")


@pytest.mark.parametrize("name", EXPECTED["stopped"])
def test_a_stopped_run_carries_on_from_its_config_and_ends_as_the_unbroken_one_did(name):
    (unbroken,), folders = (
        read_json(Path(name, "metrics.json"))["runs"],
        set(Path("runs").iterdir()),
    )
    logged = json.loads(Path(EXPECTED["stopped"][name], "progress.jsonl").read_text())

    (run,) = carry_on(EXPECTED["stopped"][name])["runs"]

    assert set(Path("runs").iterdir()) == folders
    assert run == read_json(Path(EXPECTED["stopped"][name], "metrics.json"))["runs"][0]
    assert run["curve"]["validation_payoff"][0] == logged["validation_payoff"]
    assert brokerjax.evaluate(EXPECTED["stopped"][name])["uses_hint"] is True
    assert run["validation_payoff"] == pytest.approx(unbroken["validation_payoff"], rel=1e-3)


@pytest.mark.parametrize("name", ["cql", "iql"])
def test_an_offline_policy_samples_one_typical_action_about_its_own(name):
    policy, seen = brokerjax.load_policy(name), np.float32([[0.5, 0.05, 0, 0, 0, 0, 0]] * 4000)
    carry = policy.initial_carry(4000)
    strays = policy.sample(carry, seen, jax.random.key(0))[1] - policy.act(carry, seen)[1]

    assert np.std(strays) == pytest.approx(Broker().action_scale, rel=0.05)


def first_run():
    return read_json(Path("sweep/000-slow/metrics.json"))["runs"][0]


def test_a_sweep_is_reported_and_takes_more_seeds():
    before = {row["point"]: row for row in read_json(Path("sweep/summary.json"))}

    assert "Faster is better" in brokerjax.report("sweep").read_text()
    for row in brokerjax.sweep(LISTING, out="sweep"):
        assert row["validation_payoff"] == before[row["point"]]["validation_payoff"]
        assert row["payoff_ci95_low"] < before[row["point"]]["payoff_ci95_low"]
        assert row["ranking_accuracy_without_critic"] == 0.5
    first = first_run()["test"]
    chosen, policy = first_run()["chosen_update"], brokerjax.load_policy("sweep/000-slow")
    assert [row["seeds"] for row in brokerjax.sweep(LISTING, "seeds=3", out="sweep")] == [3, 3]
    assert [claim["title"] for claim in read_json(Path("sweep/claims.json"))["claims"]] == [
        "Faster is better"
    ]
    seen, rescored = np.ones((1, 7)) / 2, brokerjax.load_policy("sweep/000-slow")
    assert first_run()["chosen_update"] == chosen
    assert (
        policy.act(policy.initial_carry(1), seen)[1]
        == rescored.act(policy.initial_carry(1), seen)[1]
    )
    again = first_run()
    assert again["format_1_test"]["ci95"].items() >= first["ci95"].items()
    assert again["format_1_test"]["regret"] == first["lq_loss"]
    assert again["test"]["sample_payoff"] == pytest.approx(first["payoff"], rel=1e-3)


@pytest.mark.parametrize("log", ["log.parquet", "log.csv"])
def test_a_log_calibrates_as_it_did(log):
    found, before = brokerjax.calibrate(log)["game"], EXPECTED["calibration"]
    before = {key: value for key, value in before.items() if key != "action_limit"}

    assert {key: found[key] for key in before} == pytest.approx(before, rel=1e-3, abs=1e-6)
    assert found["action_limit"] is None  # a default with units is no longer assumed


def test_a_command_that_now_means_another_config_overwrites_nothing_and_says_what_resumes():
    before, made = contents(Path()), EXPECTED["runs"]["ppo"]
    with pytest.raises(brokerjax.InputError, match=r"brokerjax train ppo/config\.json --out ppo$"):
        brokerjax.train(made["preset"], made["overrides"], out="ppo")
    with pytest.raises(brokerjax.InputError, match=rf"brokerjax sweep {LISTING} --out sweep$"):
        brokerjax.sweep("sweep.yaml", out="sweep")
    assert contents(Path()) == before

    brokerjax.train(made["preset"], made["overrides"])
    assert contents(Path()).items() > before.items()


def test_a_sweep_grows_from_a_stored_config():
    before = contents(Path("sweep/001-fast"))
    variants = {"new": {"agent.clip_range": 0.1}, "slow": {"agent.learning_rate": 1e-3}, "fast": {}}
    write_yaml(Path("more.yaml"), {"base": "sweep/001-fast/config.json", "variants": variants})
    rows = brokerjax.sweep("more.yaml", out="sweep")

    assert {(row["point"], row["status"]) for row in rows} == {
        (name, "done") for name in ("000-slow", "001-fast", "002-new")
    }
    assert contents(Path("sweep/001-fast")) == before
