"""Learning from a log."""

import shutil

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import SMALL

import brokerjax
from brokerjax.agents.iql import expectile_loss
from brokerjax.evaluation.paths import Paths, score_paths
from brokerjax.game.observation import by_name
from brokerjax.reporting.tables import main_result
from brokerjax.rollout.logged import spread_steps
from brokerjax.runs.assembly import task_of
from brokerjax.runs.logs import load_log
from brokerjax.store.configs import load_config
from brokerjax.training.loop import Schedule, advance, start

KEY = jax.random.key(0)
JUDGING = {key: SMALL[key] for key in SMALL if not key.startswith("agent")}
QUICK = {"agent.network.hidden": [8], "agent.minibatches": 2}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Pass-through with noise, which loses about 9 on this grid, and 0.26 without the noise."""
    path = tmp_path_factory.mktemp("log") / "log.parquet"
    brokerjax.collect("noisy-pass-through", "game.steps=50", out=path)
    return JUDGING | QUICK | {"data.path": str(path), "training.transitions": 3e6}


def learn(config, blind=False):
    run, schedule = task_of(config), Schedule(config.updates, 1, 256, 0, 256)
    market = jax.tree.map(lambda leaf: leaf * np.nan, run.problem) if blind else run.problem
    run = run._replace(training_problem=market, problem=market)
    return run, _learn(schedule, run, load_log(config).log)


@jax.jit(static_argnums=0)
def _learn(schedule, run, log):
    return advance(schedule, run, start(schedule, run, log), 0, schedule.updates, log)


@pytest.mark.parametrize(("preset", "bound"), [("bcq", 0.15), ("offline-td3", 0.15), ("iql", 0.2)])
@pytest.mark.slow
def test_q_learners_improve_on_the_log_without_a_simulator(preset, bound, data):
    """Cloning, in the next test, stays above every bound."""
    config = load_config(preset, [data])
    (_, seeing), (_, blind) = learn(config), learn(config, blind=True)

    assert seeing.validation_losses[0] < bound
    chex.assert_trees_all_equal(seeing.agent, blind.agent)
    assert np.isnan(blind.validation_losses[0])


def test_cloning_recovers_the_hedge_behind_the_noise(data):
    run, state = learn(load_config("bc", [data]))
    scores = score_paths(run.problem, run.agent.policy(state.agent), Paths(KEY, 256, 256))

    assert 0.2 < scores["lq_loss"].mean() < 0.6


def test_a_papers_update_trains_from_a_file_and_only_ours_is_labelled(data, tmp_path):
    own = data | {"agent.critic_fit": "targets", "training.transitions": 5e5}
    metrics = brokerjax.train("bcq", own, "seeds=1", out=tmp_path)

    assert metrics["summary"]["lq_loss"]["mean"] < metrics["log"]["lq_loss"]["mean"] / 4
    assert brokerjax.evaluate(tmp_path)["runs"][0]["test"]["lq_loss"] == pytest.approx(
        metrics["summary"]["lq_loss"]["mean"]
    )
    assert main_result(metrics).startswith("bcq has")


@pytest.mark.slow
def test_an_offline_run_reports_its_log_and_stays_tied_to_it(data, tmp_path):
    log = shutil.copy(data["data.path"], tmp_path / "log.parquet")
    own, out = data | {"data.path": str(log)}, tmp_path / "run"
    metrics = brokerjax.train("cql", own, out=out)
    summary, run = metrics["summary"], metrics["runs"][0]

    assert main_result(metrics).startswith("cql (residual critic) has")
    assert summary["lq_loss"]["mean"] < 0.2 < 5 < metrics["log"]["lq_loss"]["mean"]
    gap = metrics["reference"]["value"] - metrics["log"]["payoff"]["mean"]
    assert metrics["log"]["lq_loss"]["mean"] == pytest.approx(gap, abs=0.1)
    assert (run["chosen_update"], run["exploration_cost"]) == (run["curve"]["update"][-1], 0)
    assert run["test"]["true_value"] == pytest.approx(
        metrics["reference"]["value"] - run["test"]["lq_loss"]
    )
    assert -8 < summary["predicted_value"]["mean"] < 0.5
    assert 20 < summary["distance_from_log"]["mean"] < 40
    assert 0 < summary["share_outside_log"]["mean"] < 0.3

    log.unlink()
    assert brokerjax.evaluate(out)["summary"]["lq_loss"] == summary["lq_loss"]
    brokerjax.collect("noisy-pass-through", "game.steps=50", "collect.seed=1", out=log)
    with pytest.raises(brokerjax.InputError, match="log with other content"):
        brokerjax.train("cql", own, "seeds=3", out=out)


@pytest.mark.parametrize(
    ("preset", "changes", "message"),
    [
        ("iql", {"data.path": None}, "Set data.path"),
        ("iql", {"data.path": "absent.csv"}, "not a file"),
        ("iql", {"game.steps": 100}, "Set game.steps=50"),
        ("default", {}, "does not read data.path"),
    ],
)
def test_a_log_that_does_not_fit_is_refused(preset, changes, message, data, tmp_path):
    with pytest.raises(brokerjax.InputError, match=message):
        brokerjax.train(preset, data, changes, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_without_a_signal_the_books_stand_in(data, tmp_path):
    path = tmp_path / "blind.csv"
    changes = ["game.steps=50", "collect.signal=false", "collect.reward=false"]
    brokerjax.collect("noisy-pass-through", *changes, out=path)
    own = data | {"data.path": str(path)}
    with pytest.raises(brokerjax.InputError, match="no signal column"):
        load_log(load_config("iql", [own]))

    partial = {"agent.network": {"information": "partial", "books": "flow+inventory"}}
    config = load_config("iql", [own, partial])
    log, policy = load_log(config).log, task_of(config).agent.untrained
    recorded = log.read(policy.observation_names, jnp.arange(50), jnp.arange(3))
    books, _ = policy.encode(recorded.encoder_memory, recorded.observations)
    np.testing.assert_allclose(
        books.informed_purchases.T, log.columns["informed_inventory"][:3], atol=1e-4
    )


def test_averaged_outcomes_have_the_mean_and_spread_of_real_ones(data):
    log, names = load_log(load_config("iql", [data])).log, ("signal", "uninformed_flow")
    recorded = jax.device_get(log.read(names, jnp.array([20]), jnp.array([0]), average=True))
    now, later = (
        by_name(names, seen.reshape(-1, 2), False)
        for seen in (recorded.observations, recorded.later)
    )

    assert later["signal"].std() == pytest.approx(0.02**0.5, rel=0.02)
    assert later["uninformed_flow"].mean() == pytest.approx(0.7 * now["uninformed_flow"][0], 0.02)
    assert np.cov(*later.values())[0, 1] == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize(("steps", "count"), [(5000, 200), (51, 51), (40, 7)])
def test_sampling_can_reach_every_step_and_never_repeats_one(steps, count):
    draws = jax.vmap(lambda key: spread_steps(key, steps, count))(jax.random.split(KEY, 999))

    assert (np.diff(draws) > 0).all()
    assert np.unique(draws).tolist() == list(range(steps))


def test_an_expectile_worked_on_paper():
    # 0.9 × (1 − m) = 0.1 × m for the two values 0 and 1.
    assert jax.grad(lambda m: expectile_loss(jnp.arange(2.0) - m, 0.9).sum())(0.9) == pytest.approx(
        0, abs=1e-6
    )
