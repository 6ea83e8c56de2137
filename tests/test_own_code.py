"""A user's own game, agent and network, in files outside the checkout."""

import shutil
import sys
from pathlib import Path
from typing import ClassVar

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import command, problem_of, strict_json, write_yaml

import brokerjax
import brokerjax.adapters.gymnasium
from brokerjax.adapters.gymnax import GameEnvironment
from brokerjax.exact.answers import NoAnswer
from brokerjax.rollout.episodes import play
from brokerjax.rollout.policy import Scripted
from brokerjax.rollout.randomness import game_shocks
from brokerjax.store.configs import load_config

EXAMPLES = Path(__file__).parents[1] / "examples"
FEW = {"evaluation": {"paths": 64, "selection_paths": 64, "validation_paths": 16}, "seeds": 1}
BRIEF = FEW | {
    "game.steps": 10,
    "agent": {"paths": 16, "minibatches": 2, "exploration": 0.3, "learning_rate": 5e-3},
    "agent.network.hidden": [8],
    "training.transitions": 400_000,
}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    for path in EXAMPLES.glob("my_*.py"):
        shutil.copy(path, tmp_path)
        monkeypatch.delitem(sys.modules, path.stem, raising=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.syspath_prepend(tmp_path)


SIGNS = np.array([1.0, -1.0])  # met in float32 and in float64


class Tracking(brokerjax.Game):
    """Two coupled actions, with linear and constant terms everywhere."""

    target: float = 2.0
    weights: list[float] = [1.0, 3.0]  # noqa: RUF012

    state_names: ClassVar = ("position", "wind")
    action_names: ClassVar = ("push", "pull")
    shocks: ClassVar = 1
    action_scale: ClassVar = (2.0, 1.0)

    def start(self):
        return [0.5, 0.0]

    def step(self, time, state, action, shock):
        position = state[0] + ((SIGNS * action).sum() + state[1] + 0.3) * self.dt
        cost = jnp.array(self.weights) @ action**2 / 5 + action[0] * action[1] / 10 - action[1] / 5
        return [position, 0.8 * state[1] + 0.2 * shock[0]], (time - cost) * self.dt

    def final_reward(self, state):
        return -((state[0] - self.target) ** 2)


def variant(monkeypatch, **members):
    monkeypatch.setattr(
        sys.modules[__name__], "Variant", type("Variant", (Tracking,), members), False
    )
    return {"game.name": f"{__name__}:Variant"}


TRACKING = {"game.name": f"{__name__}:Tracking"}


def test_the_examples_are_short_and_the_manual_shows_them_whole():
    manual = "".join(page.read_text() for page in EXAMPLES.parent.glob("docs/*.md"))
    for path in EXAMPLES.glob("my_*.py"):
        assert len(path.read_text().splitlines()) <= 40
        assert f"examples/{path.name}" in manual


def test_a_one_step_game_has_the_answer_worked_on_paper():
    found = brokerjax.solve(TRACKING | {"game.steps": 1})

    # The payoff is −(0.8 + a − b − 2)² − (a² + 3b²)/5 − ab/10 + b/5.
    curvature, slope = np.array([[1.2, -0.95], [-0.95, 1.6]]), np.array([1.2, -1.1])
    best = np.linalg.solve(curvature, slope)
    played = np.array(found["reference_gains"][0]) @ [0.5, 0] + found["reference_offsets"][0]
    np.testing.assert_allclose([played, *found["curvature"][0]], [best, *curvature])
    assert found["value"] == pytest.approx(slope @ best - 1.44)


@pytest.mark.slow
def test_every_command_works_on_a_game_with_two_actions():
    metrics = brokerjax.train(BRIEF, TRACKING, out="run")
    parallel = brokerjax.train(BRIEF, TRACKING, "training.engine=parallel", out="parallel")
    regret, policy = metrics["summary"]["regret"]["mean"], brokerjax.load_policy("run")

    assert regret == metrics["summary"]["lq_loss"]["mean"]
    assert (
        max(regret, parallel["summary"]["regret"]["mean"])
        < 0.01
        < 1
        < metrics["baselines"]["idle"]["regret"]
    )
    assert policy.observation_names == ("time", "dt", "position", "wind")
    assert policy.act(policy.initial_carry(3), np.zeros((3, 4)))[1].shape == (3, 2)
    assert brokerjax.evaluate("run", "game.target=4")["summary"]["regret"]["mean"] > 10 * regret
    assert abs(brokerjax.compare("run", "parallel")["difference"]["regret"]["mean"]) < 0.01
    assert brokerjax.diagnose("run")["ranking"]["one_sided"]["accuracy"] > 0.9
    audited = brokerjax.audit(policy, config="run/config.json")
    assert audited["regret"]["mean"] == pytest.approx(regret, rel=1e-2)
    assert "push: wind" in audited["gains"]["policy"]
    assert "Learned and optimal gains" in brokerjax.report("run").read_text()
    assert brokerjax.train(BRIEF, TRACKING, "seeds=2", out="run")["runs"][0] == metrics["runs"][0]


def test_its_floats_are_swept_in_one_compilation_and_both_environments_play_it(tmp_path):
    grid = {"game.target": [1, 2], "game.weights": [[1, 3], [2, 2]]}
    plan = brokerjax.plan_sweep(
        write_yaml(tmp_path / "s.yaml", {"set": BRIEF | TRACKING, "grid": grid})
    )
    options, key = {"name": TRACKING["game.name"], "steps": 1}, jax.random.key(0)
    first, second = gymnasium.make("brokerjax/Game-v0", **options), GameEnvironment(**options)
    first.reset(seed=0)
    action, params = np.float32([1, 0]), second.default_params

    assert plan["compilations"] == 1
    rewards = (
        first.step(action)[1],
        second.step(key, second.reset(key, params)[1], action, params)[2],
    )
    assert rewards == pytest.approx([-0.2 - 0.04] * 2, rel=1e-5)


@pytest.mark.parametrize(
    ("members", "reason"),
    [
        ({"final_reward": lambda self, x: -jnp.abs(x[0])}, "`final_reward` is not quadratic"),
        ({"final_reward": lambda self, x: -jnp.minimum(x[0] ** 2, 1e8)}, "not quadratic"),
        ({"final_reward": lambda self, x: 9 * x[0] ** 2}, "no single finite maximum"),
        ({"step": lambda self, t, x, a, w: (x + a * (1 + w), -a @ a)}, "next position linear"),
        ({"step": lambda self, t, x, a, w: (x + a, -a @ a - (t > 0.85) * x[1] ** 4)}, "step 9"),
    ],
)
def test_solve_says_why_a_game_has_no_answer(members, reason, monkeypatch):
    monkeypatch.setattr("brokerjax.runs.judge.solved", lambda *_: NoAnswer("nor a numerical one"))
    with pytest.raises(brokerjax.InputError, match=f"no answer key.*{reason}.*nor a numerical one"):
        brokerjax.solve(variant(monkeypatch, **members), "game.steps=10")


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"start": lambda self: [0.0]}, r"Variant.start returns state of shape \(1,\), not \(2,\)"),
        ({"step": lambda self, t, x, a, w: (x, a)}, "Variant.step returns reward of shape"),
        ({"step": lambda self, t, x, a, w: x}, "Variant.step should return state and reward"),
        ({"step": lambda self, t, x, a, w: (x, np.exp(a[0]))}, "cannot trace .*Variant.step"),
        ({"final_reward": lambda self, x: 1 if x[0] > 0 else 0}, "trace .*Variant.final_reward"),
        ({"step": lambda self, t, x, a, w: (x, jnp.log(a[0]))}, "step makes the reward NaN"),
        ({"final_reward": lambda self, x: jnp.sqrt(-9 - x @ x)}, "final_reward returns NaN"),
        ({"action_scale": 0}, "Variant.action_scale is 0"),
    ],
)
def test_a_faulty_game_gets_a_message_that_names_the_method(members, message, monkeypatch):
    with pytest.raises(brokerjax.InputError, match=message):
        brokerjax.train(BRIEF, variant(monkeypatch, **members), out="run")
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"agent.name": "dqn"}, "cannot take several actions"),
        ({"agent.distribution": "softmax"}, "cannot take several actions"),
        ({"agent.name": "kalman"}, "needs game.name=broker"),
        ({"agent.network.urgency": True}, "urgency does not apply"),
        ({"game.targt": 1}, "Did you mean game.target"),
        ({"agent.name": "my_game:Liquidation"}, "subclass of brokerjax.AgentSettings"),
        ({"agent.optimiser": "adma"}, "optimiser of optax"),
        ({"agent.network.critic": "my_game:Liquidation"}, "flax.linen.Module"),
    ],
)
def test_what_cannot_work_together_says_so(changes, message):
    with pytest.raises(brokerjax.InputError, match=message):
        brokerjax.train(FEW, TRACKING, changes, out="run")
    assert not Path("run").exists()


def test_the_example_game_and_network_train_and_a_stranger_imports_neither(tmp_path):
    def run(user, *words):
        return command(*words, cwd=tmp_path, env={"XDG_STATE_HOME": str(tmp_path / user)})

    own = {"game.name": "my_game:Liquidation", "agent.optimiser": "adamw"}
    write_yaml(tmp_path / "a.yaml", BRIEF | own | {"agent.network.actor": "my_network:Gated"})
    metrics = strict_json(run("author", "train", "a.yaml", "--out", "run", "--json").stdout)

    assert metrics["summary"]["regret"]["mean"] < 0.03 * metrics["baselines"]["idle"]["regret"]
    for words in (["evaluate", "run"], ["train", "run/config.json"]):
        assert "brokerjax trust" in run("stranger", *words).stderr
    with pytest.raises(brokerjax.InputError, match=r"trust -- my_network:Gated$"):
        brokerjax.load_policy("run")
    Path("my_game.py").unlink()
    brokerjax.trust("my_network:Gated")
    policy = brokerjax.load_policy("run")
    assert -30 < policy.act(policy.initial_carry(1), [[0, 0.1, 10, 0]])[1][0] < -3
    assert "is not the code" in brokerjax.report("run").read_text()


def test_the_example_agent_learns_and_its_settings_are_typed_and_swept(tmp_path):
    own = FEW | TRACKING | {"agent.name": "my_agent:Search", "game.steps": 10}
    content = {
        "set": own | {"training.transitions": 8e5},
        "grid": {"agent.step_size": [1e-9, 0.02]},
    }
    best, still = brokerjax.sweep(write_yaml(tmp_path / "s.yaml", content), out="out")

    assert best["regret"] < 0.1 * still["regret"]
    assert (best["uses_reference"], best["exploration_cost"]) == (False, None)
    with pytest.raises(brokerjax.InputError, match=r"agent\.paths='many'"):
        load_config(own, ["agent.paths=many"])


def test_a_gymnax_episode_that_ends_early_earns_no_more_and_twins_share_its_keys():
    game = load_config({"game.name": "gymnax:MountainCarContinuous-v0", "game.steps": 300}).game
    dynamics = problem_of(game).dynamics
    shocks = game_shocks(dynamics, jax.random.key(0), jnp.arange(2))

    class Swinging(Scripted):
        @property
        def observation_names(self):
            return ("time", "observation_2")

        def act(self, carry, observation):
            return carry, jnp.where(observation[:, 1:] < 0, -1.0, 1.0)

    played = play(dynamics, Swinging(), jnp.tile(shocks, 2))
    x, rewards = played.states.x, played.rewards()

    np.testing.assert_array_equal(x[..., :2], x[..., 2:])
    assert x[0, 0, 0] != x[0, 0, 1]
    assert (rewards > 50).sum(0).tolist() == [1] * 4
    assert not rewards[x[:, -1] > 0].any()
    assert x[200, -1].all()


@pytest.mark.slow
def test_a_gymnax_environment_is_learnt_with_no_answer_key():
    own = {"game.name": "gymnax:Pendulum-v1", "game.steps": 3, "game.g": 0, "game.env_dt": 0.5}
    metrics = brokerjax.train(
        BRIEF, own, "agent.network.critic=mlp", "agent.mirror=false", out="run"
    )

    assert metrics["summary"]["regret"]["mean"] is metrics["reference"]["value"] is None
    assert metrics["summary"]["payoff"]["mean"] > 0.7 * metrics["baselines"]["idle"]["payoff"]
    assert "no answer key" in brokerjax.report("run").read_text()
    with pytest.raises(brokerjax.InputError, match="not continuous"):
        load_config({"game.name": "gymnax:CartPole-v1"})
