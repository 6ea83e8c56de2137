"""What release 0.2.0 stored must open, act the same, resume and take more seeds for ever.

The archive stands for what users have on disk, so it is never made again.
"""

import hashlib
import json
import shutil
import sys
import zipfile
from pathlib import Path

import jax
import numpy as np
import pytest
from support import DATA, contents, read_json

import brokerjax

ARCHIVE = DATA / "release-0.2.0.zip"
EXPECTED = json.loads(zipfile.Path(ARCHIVE, "expected.json").read_text())
OWN_CODE = ("my_game:Liquidation", "my_network:Gated", "my_agent:Search", "my_market:Crowding")


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    modules = [reference.partition(":")[0] for reference in OWN_CODE]
    for module in modules:
        sys.modules.pop(module, None)
    yield
    for module in modules:
        sys.modules.pop(module, None)


def trusted(name):
    if name.startswith("own"):
        brokerjax.trust(*OWN_CODE)
    return name


def test_the_archive_is_the_original():
    assert hashlib.sha256(ARCHIVE.read_bytes()).hexdigest() == (
        "ffee516e1581462b8ac5e8c6f243bd7480bdca6823bda5b7276f1f6d4a19c7ee"
    )


@pytest.mark.parametrize("name", EXPECTED["runs"])
def test_a_policy_acts_values_and_samples_as_it_did(name):
    policy, expected = brokerjax.load_policy(trusted(name)), EXPECTED["runs"][name]
    carry, found = policy.initial_carry(3), {"actions": [], "values": [], "q_values": []}
    found["samples"] = []
    for step, observation in enumerate(expected["observations"]):
        after, action = policy.act(carry, observation)
        found["actions"].append(action)
        if expected["values"]:
            found["values"].append(policy.value(carry, observation))
        if expected["q_values"]:
            found["q_values"].append(policy.q_value(carry, observation, action + 1))
        if expected["samples"]:
            found["samples"].append(policy.sample(carry, observation, jax.random.key(step))[1])
        carry = after

    assert list(policy.observation_names) == expected["observation_names"]
    for key, values in found.items():
        np.testing.assert_allclose(values, expected[key], rtol=1e-3, atol=1e-4, err_msg=key)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in EXPECTED["runs"] if name != "carried-on"])
def test_a_run_resumes_from_its_checkpoint_and_its_next_seed_trains_as_it_would_have(name):
    (before,) = read_json(Path(trusted(name), "metrics.json"))["runs"]
    Path(name, "metrics.json").unlink()
    shutil.rmtree(Path(name, "policies"))
    old, new = brokerjax.train(f"{name}/config.json", "seeds=2", out=name)["runs"]

    assert old["test"]["payoff"] == pytest.approx(before["test"]["payoff"], rel=1e-3)
    assert old["curve"]["validation_payoff"] == before["curve"]["validation_payoff"]
    expected = dict(EXPECTED["runs"][name]["next_seed"])
    assert new["status"] == expected.pop("status")
    assert {key: new[key] for key in expected} == pytest.approx(expected, rel=1e-2)


def test_a_run_that_was_carried_on_takes_the_seeds_that_its_source_gains():
    (before,) = read_json(Path("carried-on/metrics.json"))["runs"]
    for name in ("ppo", "carried-on"):
        metrics = brokerjax.train(f"{name}/config.json", "seeds=2", out=name)

    assert [run["status"] for run in metrics["runs"]] == ["done"] * 2
    assert metrics["runs"][0]["validation_payoff"] == before["validation_payoff"]


@pytest.mark.parametrize("name", EXPECTED["stopped"])
def test_a_stopped_run_is_carried_on_and_ends_as_the_unbroken_one_did(name):
    (unbroken,) = read_json(Path(name, "metrics.json"))["runs"]
    folders, made = set(Path("runs").iterdir()), EXPECTED["runs"][name]
    logged = json.loads(Path(EXPECTED["stopped"][name], "progress.jsonl").read_text())
    if made["preset"] in ("default", "execution"):  # whose commands now mean other configs
        stopped = Path(EXPECTED["stopped"][trusted(name)])
        (run,) = brokerjax.train(stopped / "config.json", out=stopped)["runs"]
    else:
        (run,) = brokerjax.train(made["preset"], made["overrides"])["runs"]

    assert set(Path("runs").iterdir()) == folders
    assert run["curve"]["validation_payoff"][0] == logged["validation_payoff"]
    assert run["validation_payoff"] == pytest.approx(unbroken["validation_payoff"], rel=1e-3)


def test_a_grown_sweep_is_reported_left_alone_and_then_takes_more_seeds():
    before, untouched = read_json(Path("sweep/summary.json")), contents(Path("sweep/001-slow"))
    assert "Faster is better" in brokerjax.report("sweep").read_text()
    # The changelog's step for a file that relied on PPO's former defaults.
    Path("sweep.yaml").write_text("base: quadratic\n" + Path("sweep.yaml").read_text())
    for row, old in zip(brokerjax.sweep("sweep.yaml", out="sweep"), before, strict=True):
        assert row.items() >= (old | {"format_version": row["format_version"]}).items()
    assert contents(Path("sweep/001-slow")) == untouched

    rows = brokerjax.sweep("sweep.yaml", "seeds=3", out="sweep")
    assert {row["point"]: (row["status"], row["seeds"]) for row in rows} == {
        "000-gone": ("dropped", 2),
        "001-slow": ("done", 3),
        "002-fast": ("done", 3),
    }


def test_gathered_runs_are_summarised_as_they_were():
    before = read_json(Path("gathered/summary.json"))
    for row, old in zip(brokerjax.summarise("gathered"), before, strict=True):
        assert (row["point"], row["regret"]) == (old["point"], old["regret"])


@pytest.mark.parametrize("log", EXPECTED["calibrations"])
def test_a_collected_or_ingested_log_calibrates_as_it_did(log):
    found, expected = brokerjax.calibrate(log)["game"], dict(EXPECTED["calibrations"][log])
    assert found.pop("action_limit") == expected.pop("action_limit")
    assert found == pytest.approx(expected, rel=1e-3, abs=1e-9)
