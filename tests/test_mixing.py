"""No mean covers two games or two sources, and only what should learn does."""

import resource
import shutil
import sys
import types
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from support import command, contents, read_json, seller, tell, write_yaml

import brokerjax
import brokerjax.adapters.gymnasium
from brokerjax.store.arrays import policy_arrays
from brokerjax.store.likeness import are_alike

CELL = """
import sellers
class Mine(sellers.Seller):
    def bonus(self, time, state, speed):
        return {cost} * abs(speed) + FEES[0]
class Net(sellers.FrozenNorm):
    def layer(self, hidden):
        return {scale} * hidden
"""
IDLE = {"game.name": "__main__:Mine", "agent": {"name": "hedge", "rule": "idle"}, "seeds": 1}
IDLE["evaluation"] = {"paths": 16, "selection_paths": 16, "answer": "none"}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_cell(monkeypatch):
    notebook = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", notebook)

    def run(cost=-0.01, scale=1):
        exec(CELL.format(cost=cost, scale=scale), vars(notebook))

    notebook.FEES = np.zeros(1)
    run()
    return run


def test_a_notebooks_game_is_known_by_what_it_computes(run_cell):
    first = brokerjax.train(IDLE, out="first")
    run_cell()
    assert brokerjax.train(IDLE, "seeds=2", out="first")["status"] == "done"
    before = contents(Path("first"))

    sys.modules["__main__"].FEES[0] = 1.0  # as a data file might change, with the code the same
    for again in (
        partial(brokerjax.train, IDLE, out="first"),
        partial(brokerjax.evaluate, "first"),
    ):
        with pytest.raises(brokerjax.InputError, match="no longer computes"):
            again()
    second = brokerjax.train(IDLE, out="second")
    gain = second["summary"]["payoff"]["mean"] - first["summary"]["payoff"]["mean"]
    assert gain == pytest.approx(1, abs=1e-3)

    sys.modules["__main__"].FEES[0] = 0.0
    brokerjax.train(IDLE, out="third")
    assert {
        row["point"]: row["game"] for row in brokerjax.summarise("first", "second", "third")
    } == {
        "first": 0,
        "second": 1,
        "third": 0,
    }
    run_cell(cost=-0.02)
    with pytest.raises(brokerjax.InputError, match="train in another folder"):
        brokerjax.train(IDLE, "seeds=3", out="first")
    assert contents(Path("first")) == before


def test_across_versions_a_game_is_known_by_its_sizes():
    old = {"traced_by": "old", "program": "a", "sizes": [1.0, None]}
    new = {"traced_by": "new", "program": "b", "sizes": [1.00001, np.nan]}

    assert are_alike(old, new)
    assert not are_alike(old, new | {"sizes": [1.01, np.nan]})
    assert not are_alike(old, new | {"traced_by": "old"})


def test_a_notebooks_network_is_traced_again_once_it_is_edited(run_cell):
    keys = seller("Seller") | {"agent.network.actor": "__main__:Net", "training.transitions": 6400}
    first = brokerjax.train(keys, out="first")
    run_cell(scale=0)

    with pytest.raises(brokerjax.InputError, match="is not the code"):
        brokerjax.train(keys, "seeds=3", out="first")
    assert brokerjax.train(keys, out="second")["runs"][0]["curve"] != first["runs"][0]["curve"]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    for name, rate in {"good": 1e-2, "other": 5e-3}.items():
        brokerjax.train(seller("Seller"), {"agent.learning_rate": rate}, out=folder / name)
    return folder


def test_seeds_never_start_from_two_runs_and_a_failure_to_add_one_passes(sources):
    keys = seller("Seller") | {"training.start_from": "source", "seeds": 1}
    file = write_yaml(Path("sweep.yaml"), {"set": keys})
    shutil.copytree(sources / "good", "source")
    (done,) = brokerjax.sweep(file, out="out")

    shutil.rmtree("source")
    assert brokerjax.sweep(file, "seeds=2", out="out")[0]["status"] == "failed"
    assert brokerjax.sweep(file, out="out") == [done]

    shutil.copytree(sources / "other", "source")
    assert "no longer the run" in brokerjax.sweep(file, "seeds=2", out="out")[0]["error"]
    shutil.copytree(sources / "good", "source", dirs_exist_ok=True)
    (row,) = brokerjax.sweep(file, "seeds=2", out="out")
    assert (row["status"], row["seeds"], row["error"]) == ("done", 2, None)


def test_training_that_spoils_its_start_saves_the_start(sources):
    good = read_json(sources / "good" / "metrics.json")
    changes = {"training.start_from": str(sources / "good"), "agent.exploration": 30.0}
    metrics = brokerjax.train(
        seller("Seller"),
        changes,
        "agent.final_exploration_share=1",
        "training.transitions=640",
        "agent.learning_rate=0.05",
        out="run",
    )

    for run, start in zip(metrics["runs"], good["runs"], strict=True):
        assert run["last_test"]["regret"] > 2 * start["test"]["regret"]
        assert run["chosen_update"] == 0
        assert run["test"]["regret"] == pytest.approx(start["test"]["regret"], rel=1e-4)


def test_only_params_learn_even_under_weight_decay():
    keys = {"agent.network.actor": "sellers:FrozenNorm", "agent.optimiser": "adamw"}
    brokerjax.train(seller("Seller"), keys, out="run")
    arrays = policy_arrays(Path("run/policies/seed-0.npz"))
    mean, variance, scale = (
        next(a for name, a in arrays.items() if name.endswith(f"BatchNorm_0.{part}"))
        for part in ("mean", "var", "scale")
    )

    assert (mean == 0).all() and (variance == 1).all() and (scale != 1).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("agent.network.actor=sellers:Dropping", "Remove its dropout"),
        ("agent.network.actor=sellers:LiveNorm", "only `params` learn"),
        ("agent.optimiser=lbfgs", "may need only gradients and weights"),
        ("agent.optimiser=rprop", "ignores the learning rate"),
        ("agent.optimiser=schedule_free_adamw", "judged at another"),
    ],
)
def test_a_network_or_optimiser_that_cannot_work_is_refused_at_once(change, message):
    with pytest.raises(brokerjax.InputError, match=message):
        brokerjax.train(seller("Seller"), change, out="run")
    assert not Path("run").exists()


def test_a_sweep_runs_with_fewer_open_files_than_points():
    keys = IDLE | {"game": {"steps": 20}, "game.name": "execution"}
    grid = {"game.execution_cost": [1e-3 * n for n in range(1, 33)]}
    file = write_yaml(Path("sweep.yaml"), {"set": keys, "grid": grid})
    limit = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (30, 30))
    result = command("sweep", file, "--out", "out", preexec_fn=limit)

    assert result.returncode == 0, result.stderr
    assert [row["status"] for row in read_json(Path("out/summary.json"))] == ["done"] * 32


def test_a_summary_of_unlike_runs_keeps_its_words_whole(sources, trained, capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "60")
    _, printed, _ = tell(capsys, monkeypatch, "summarise", sources / "good", trained)

    assert {"sellers:Seller", "broker", "validation", "done"} <= set(printed.split())
    assert "more keys" in " ".join(printed.split())


def test_a_vector_environment_resets_only_the_masked_paths():
    calm = {"signal_volatility": 0, "signal_reversion": 1, "resilience": 1}
    envs = gymnasium.make_vec("brokerjax/Execution-v0", num_envs=3, steps=4, **calm)
    names, selling = envs.observation_names, np.full((3, 1), -4, "f4")
    start = envs.reset(seed=0)[0]
    early = [envs.step(selling) for _ in range(2)]
    seen = envs.reset(options={"reset_mask": np.array([False, True, False])})[0]

    np.testing.assert_array_equal(seen, [early[1][0][0], start[1], early[1][0][2]])
    later = [envs.step(selling) for _ in range(4)]
    assert [step[2].tolist() for step in later[1::2]] == [[True, False, True], [False, True, False]]
    assert [step[0][0, names.index("time")] for step in later] == [0.75, 1, 0, 0.25]
    assert [step[1][1] for step in later[:2]] == pytest.approx([step[1][1] for step in early])
    assert later[2][1][0] == 0


def test_a_gymnax_observation_may_be_a_dict(run_cell):
    from gymnax.environments.classic_control import Pendulum

    class Named(Pendulum):
        def get_obs(self, state, params=None, key=None):
            seen = super().get_obs(state, params)
            return {"angle": seen[:2], "speed": seen[2]}

        def step_env(self, key, state, action, params):
            bare = Pendulum().step_env(key, state, action, params)
            return self.get_obs(bare[1]), *bare[1:]

    sys.modules["__main__"].Named = Named
    plain, named = (
        gymnasium.make("brokerjax/Game-v0", name=name)
        for name in ("gymnax:Pendulum-v1", "__main__:Named")
    )

    np.testing.assert_allclose(named.reset(seed=0)[0], plain.reset(seed=0)[0])
    np.testing.assert_allclose(*(env.step(np.ones(1, "f4"))[0] for env in (named, plain)))
