"""Training from end to end, and what can be done with the folder afterwards."""

import shutil

import jax
import numpy as np
import pytest
from support import DATA, SMALL, arguments, command, contents, read_json, strict_json

import brokerjax
from brokerjax.store.arrays import read_checkpoint
from brokerjax.store.files import exclusive


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "copy")


def test_paired_ppo_makes_money_and_metrics_json_says_so(trained):
    metrics = read_json(trained / "metrics.json")
    losses = [run["test"]["lq_loss"] for run in metrics["runs"]]

    assert (metrics["format_version"], metrics["status"]) == (3, "done")
    assert metrics["uses_reference"] is metrics["uses_hint"] is False
    assert metrics["summary"]["regret"] == metrics["summary"]["lq_loss"]
    assert max(losses) < 0.03 < metrics["baselines"]["pass_through"]["lq_loss"]
    assert metrics["summary"]["lq_loss"]["mean"] == pytest.approx(np.mean(losses))
    assert metrics["summary"]["lq_loss"]["std"] == pytest.approx(np.std(losses, ddof=1))
    assert [run["transitions"] for run in metrics["runs"]] == [240_000] * 2
    timing = metrics["timing"]
    assert timing["transitions_per_second"] == pytest.approx(480_000 / timing["train_seconds"])


def test_the_progress_log_keeps_seeds_apart(trained):
    rows = [strict_json(line) for line in (trained / "progress.jsonl").read_text().splitlines()]

    assert sorted((row["seed"], row["update"]) for row in rows) == [
        (seed, update) for seed in (0, 1) for update in (150, 300, 450, 600)
    ]
    assert len({row["critic_loss"] for row in rows}) == 8
    assert {"kl", "clip_share", "entropy", "validation_payoff"} <= rows[0].keys()


def test_evaluate_repeats_the_test_from_the_folder_alone(copy):
    before, metrics = contents(copy), read_json(copy / "metrics.json")
    again = brokerjax.evaluate(copy)
    elsewhere = brokerjax.evaluate(copy, "game.execution_cost=0.0006")

    assert [run["test"] for run in again["runs"]] == [run["test"] for run in metrics["runs"]]
    assert elsewhere["summary"]["lq_loss"]["mean"] > 0.08  # the frozen optimum loses about 0.12
    assert again["baselines"] == metrics["baselines"]
    assert elsewhere["baselines"]["twap"]["payoff"] > metrics["baselines"]["twap"]["payoff"]
    assert contents(copy) == before
    for override in ("agent.learning_rate=1", "game.horizon=2"):
        with pytest.raises(brokerjax.InputError, match=override.partition("=")[0]):
            brokerjax.evaluate(copy, override)


def test_a_loaded_policy_trades_well_in_someone_elses_simulator(trained):
    policy, key = brokerjax.load_policy(trained, run=1), brokerjax.solve(SMALL)
    random, x, dt, loss = np.random.default_rng(0), np.zeros((500, 5)), 1 / 50, 0
    carry = policy.initial_carry(500)
    for n in range(50):
        names = ("broker_inventory", "informed_inventory", "impact", "signal", "uninformed_flow")
        seen = dict(zip(names, x.T, strict=True)) | {"time": [n * dt] * 500, "dt": [dt] * 500}
        observation = np.column_stack([seen[name] for name in policy.observation_names])
        carry, action = policy.act(carry, observation)
        loss += key["curvature"][n] * np.mean((action - x @ key["reference_gains"][n]) ** 2)
        informed = x @ key["nash_informed_gains"][n]
        speeds = [action - informed - x[:, 4], informed, 1e-3 * action, -5 * x[:, 3], -15 * x[:, 4]]
        x += (
            np.column_stack(speeds) * dt + random.normal(size=x.shape) * [0, 0, 0, 1, 100] * dt**0.5
        )

    assert loss < 0.03


def test_a_loaded_policy_clips_and_treats_each_row_alone(trained):
    policy = brokerjax.load_policy(trained)
    rows = np.array(
        [[0.1, 0.02, 1, 0, 0, 0, 0], [0.9, 0.02, 1, 0, 0, 0, 0], [0.9, 0.02, 99] + [0] * 4]
    )
    together = policy.act(policy.initial_carry(3), rows)[1]
    alone = [policy.act(policy.initial_carry(1), row[None])[1][0] for row in rows]

    np.testing.assert_allclose(together, alone, rtol=1e-4)
    assert together[2] == -100
    assert policy.value(policy.initial_carry(3), rows)[2] < 0
    assert (policy.sample(policy.initial_carry(3), rows, jax.random.key(0))[1] != together).any()
    with pytest.raises(brokerjax.InputError, match="columns: time, dt"):
        policy.act(policy.initial_carry(3), rows[:, :5])
    with pytest.raises(brokerjax.InputError, match="holds 2 runs"):
        brokerjax.load_policy(trained, run=2)


def test_compare_gives_paired_differences(trained, tmp_path):
    idle = brokerjax.train(SMALL, "agent.learning_rate=1e-12", out=tmp_path / "idle")
    loss = brokerjax.compare(tmp_path / "idle", trained)["difference"]["lq_loss"]
    learnt = read_json(trained / "metrics.json")["summary"]["lq_loss"]["mean"]

    assert idle["runs"][0]["test"]["lq_loss"] == pytest.approx(
        idle["baselines"]["no_hedge"]["lq_loss"], rel=1e-4
    )
    assert loss["mean"] == pytest.approx(idle["summary"]["lq_loss"]["mean"] - learnt)
    assert 0 < loss["ci95_over_paths"][0] < loss["mean"] < loss["ci95_over_paths"][1]
    assert brokerjax.compare(trained, trained)["difference"]["payoff"]["ci95"] == [0, 0]


def test_runs_from_different_games_are_compared_only_in_a_named_one(trained, tmp_path):
    brokerjax.train(SMALL, "game.flow_volatility=50", out=tmp_path)
    with pytest.raises(brokerjax.InputError, match=r"game.flow_volatility \(100.0 against 50.0\)"):
        brokerjax.compare(trained, tmp_path)
    assert brokerjax.compare(trained, tmp_path, "game.flow_volatility=70")["paths"] == 128


def test_diagnose_shows_the_paired_critic_beside_the_empty_one(trained, tmp_path):
    copy = shutil.copytree(trained, tmp_path / "copy")
    brokerjax.diagnose(copy, states=8)
    assert not (copy / "diagnosis.json").exists()

    found = strict_json(command("diagnose", copy, "--json").stdout)

    assert found == read_json(copy / "diagnosis.json")
    assert found["ranking"]["one_sided"]["accuracy"] > 0.9
    assert found["ranking"]["one_sided"]["accuracy_without_critic"] > 0.9
    assert (found["ranking"]["centred"]["states"], found["settings"]["gap"]) == (240, 20)
    assert found["explained_variance"] > 0.05  # the true value explains only about 0.12
    assert [run["seed"] for run in found["runs"]] == [0, 1]


def test_divergence_is_counted_and_exits_with_1(tmp_path):
    result = command("train", *arguments(SMALL), "agent.learning_rate=1e30", "--out", tmp_path)
    metrics = read_json(tmp_path / "metrics.json")

    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert "2 of 2 diverged" in result.stdout
    assert "2 of 2 seeds diverged" in result.stderr
    assert (metrics["status"], metrics["summary"]["diverged"]) == ("diverged", 2)
    assert metrics["summary"]["lq_loss"]["mean"] is None
    with pytest.raises(brokerjax.InputError, match="diverged"):
        brokerjax.load_policy(tmp_path)


def test_a_finished_run_is_left_alone_and_no_other_may_take_its_folder(copy):
    before = contents(copy)

    assert brokerjax.train(SMALL, "seeds=1", out=copy) == read_json(copy / "metrics.json")
    with pytest.raises(brokerjax.InputError, match=r"agent.clip_range \(0.2 against 0.3\)"):
        brokerjax.train(SMALL, "agent.clip_range=0.3", out=copy)
    with pytest.raises(brokerjax.InputError, match="already holds other files"):
        brokerjax.train(SMALL, out=copy / "policies")
    with exclusive(copy):
        second = command("train", *arguments(SMALL), "seeds=3", "--out", copy)
    assert (second.returncode, "Another process" in second.stderr) == (2, True)
    assert contents(copy) == before


def test_seeds_can_be_added_and_logged_to_tensorboard(copy, tmp_path):
    before = read_json(copy / "metrics.json")["runs"]
    grown = brokerjax.train(SMALL, "seeds=[7,1,9]", "logging.tensorboard=true", out=copy)
    alone = brokerjax.train(SMALL, "seeds=[9,7]", out=tmp_path / "alone")

    assert grown["config"]["seeds"] == [0, 1, 7, 9]
    assert grown["runs"][:2] == before
    assert grown["runs"][2]["test"] == alone["runs"][1]["test"]
    assert read_checkpoint(copy / "checkpoints").keys() == {0, 1, 7, 9}
    events = b"".join(contents(copy / "tensorboard" / "seed-7").values())
    assert events.count(b"validation_lq_loss") == 4


def test_stored_files_are_never_unpickled_and_unknown_versions_are_refused(copy):
    np.savez(copy / "policies" / "seed-0.npz", format_version=np.array([object()]))
    with pytest.raises(brokerjax.InputError, match="allow_pickle=False"):
        brokerjax.load_policy(copy)

    (copy / "metrics.json").write_text('{"format_version": 99}')
    with pytest.raises(brokerjax.InputError, match="format version 99"):
        brokerjax.evaluate(copy)


def test_a_run_stored_in_format_1_still_opens_and_resumes(tmp_path):
    """Never regenerate this folder: it stands for what users have on disk."""
    folder = shutil.copytree(DATA / "format-1", tmp_path / "run")
    stored = read_json(folder / "metrics.json")
    expected = pytest.approx(stored["runs"][0]["test"]["payoff"], rel=1e-3)

    assert brokerjax.evaluate(folder)["runs"][0]["test"]["sample_payoff"] == expected

    (folder / "metrics.json").unlink()
    shutil.rmtree(folder / "policies")
    resumed = brokerjax.train(folder / "config.json", out=folder)["runs"][0]
    assert resumed["test"]["sample_payoff"] == expected
    assert resumed["timing"]["train_seconds"] == stored["runs"][0]["timing"]["train_seconds"]
