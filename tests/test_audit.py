"""Other people's agents: the environments that they train in, and the audit."""

import pickle

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support import SMALL, best_gains, command, exact_score, read_json, strict_json, value_of

import brokerjax
import brokerjax.adapters.gymnasium
from brokerjax.adapters.gymnax import Broker
from brokerjax.broker.game import STATE_NAMES
from brokerjax.broker.game import Broker as BrokerGame

GAME = {"steps": 50, "action_limit": None}
MARKET = BrokerGame(**GAME)
GAINS, VALUE = best_gains(MARKET), value_of(MARKET)
JUDGING = {key: SMALL[key] for key in ("game.steps", "evaluation.paths")}


class Linear:
    observation_names = ("time", *STATE_NAMES)

    def __init__(self, gains=GAINS):
        self.gains = gains

    def initial_carry(self, paths):
        return {"step": 0}

    def act(self, carry, observation):
        return {"step": carry["step"] + 1}, observation[:, 1:] @ self.gains[carry["step"]]


@pytest.mark.filterwarnings("ignore:.*(infinity|normalized)")
@pytest.mark.parametrize("information", ["full", "summed"])
def test_gymnasiums_checker_passes(information):
    env = gymnasium.make("brokerjax/Broker-v0", information=information, steps=50, client_noise=1)
    check_env(env.unwrapped)

    assert ("signal" in env.unwrapped.observation_names) == (information == "full")
    with pytest.raises(brokerjax.InputError, match=r"Did you mean game\.steps"):
        gymnasium.make("brokerjax/Broker-v0", stepz=5)


def test_the_reference_earns_its_value_in_the_vector_environment():
    envs = gymnasium.make_vec("brokerjax/Broker-v0", 20_000, game=GAME)
    (seen, _), payoff, endings = envs.reset(seed=0), 0, []
    for gains in GAINS:
        seen, rewards, terminated, truncated, _ = envs.step(seen[:, 2:] @ gains[:, None])
        payoff += rewards
        endings.append((terminated.all(), truncated.any()))

    assert payoff.mean() == pytest.approx(VALUE, abs=0.01)
    assert endings == [(False, False)] * 49 + [(True, False)]
    seen, rewards, terminated, *_ = envs.step(np.zeros((20_000, 1)))
    assert not (seen[:, 0].any() or rewards.any() or terminated.any())
    with pytest.raises(brokerjax.InputError, match="finite"):
        envs.step(np.full((20_000, 1), np.nan))


def test_the_reference_earns_its_value_in_the_gymnax_environment():
    env = Broker(game=GAME)
    params = env.default_params

    def episode(key):
        def one_step(now, row):
            (seen, state), (gains, key) = now, row
            seen, state, reward, done, _ = env.step(key, state, (seen[2:] @ gains)[None], params)
            return (seen, state), (reward, done)

        rows = (GAINS, jax.random.split(key, 50))
        return jax.lax.scan(one_step, env.reset(key, params), rows)

    (seen, _), (rewards, done) = jax.vmap(episode)(jax.random.split(jax.random.key(0), 20_000))

    assert float(rewards.sum(1).mean()) == pytest.approx(VALUE, abs=0.01)
    assert done[0].tolist() == [False] * 49 + [True]
    assert env.observation_space(params).contains(seen[0])


def test_vector_environments_truncate_and_fork_as_gymnasiums_own_do():
    def endings(mode):
        envs = gymnasium.make_vec("brokerjax/Broker-v0", 2, mode, steps=50, max_episode_steps=3)
        envs.reset(seed=0)
        steps = [envs.step(np.ones((2, 1), "f4")) for _ in range(7)]
        envs.close()
        return [(round(50 * seen[0, 0]), ended[0], cut[0]) for seen, _, ended, cut, _ in steps]

    expected = [(n % 4, False, n % 4 == 3) for n in range(1, 8)]
    assert endings("vector_entry_point") == endings("sync") == endings("async") == expected


def test_gymnax_ends_an_episode_at_its_most_steps():
    env, key = Broker(game=GAME), jax.random.key(0)
    params = env.default_params.replace(max_steps_in_episode=2)
    _, state, _, first, _ = env.step(key, env.reset(key, params)[1], 0.0, params)

    assert (first, env.step(key, state, 0.0, params)[3]) == (False, True)


def test_an_audit_prices_a_wrong_gain_and_says_when_it_is_wrong():
    gains = GAINS.copy()
    gains[10:15, 3] *= 0.5
    found = brokerjax.audit(Linear(gains), {"game": GAME, "evaluation.paths": 20_000})
    (low, high), worst = found["lq_loss"]["ci95"], found["gains"]["worst"]

    assert low < exact_score(MARKET, gains).lq_loss < high
    assert worst[0]["variable"] == "signal"
    assert 0.2 <= worst[0]["time"] < 0.3
    assert worst[0]["policy"] == pytest.approx(worst[0]["optimal"] / 2, rel=1e-3)
    assert worst[1]["loss_rate"] < 1e-6
    assert found["payoff_over"]["pass_through"]["ci95"][0] > 0
    assert found["ranking"] is None


def test_an_audit_of_our_own_policy_agrees_with_its_run(trained):
    found = brokerjax.audit(brokerjax.load_policy(trained), JUDGING)
    own = read_json(trained / "metrics.json")["runs"][0]["test"]

    for name in ("lq_loss", "payoff", "action_rmse"):
        assert found[name]["mean"] == pytest.approx(own[name], rel=1e-3)
    assert found["ranking"]["one_sided"]["accuracy"] > 0.9


@pytest.mark.parametrize(("sign", "accuracy"), [(1, 1), (-1, 0)])
def test_a_q_function_is_ranked(sign, accuracy):
    class Judging(Linear):
        def q_value(self, carry, observation, action):
            return -sign * (action - self.act(carry, observation)[1]) ** 2

    found = brokerjax.audit(Judging(), {"game": GAME, "evaluation.paths": 16})

    assert found["ranking"]["one_sided"]["accuracy"] == accuracy
    # It knows nothing but its policy's own action, and that must not pass for skill.
    assert found["ranking"]["one_sided"]["accuracy_without_critic"] == 1
    assert (found["ranking"]["centred"]["accuracy"], found["beats_no_critic"]) == (0.5, False)
    assert "reliable" not in found["verdict"]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"act": lambda c, o: 1 / 0}, "act raised ZeroDivisionError.* at step 0"),
        ({"act": lambda c, o: (c, np.where(o[:, 0] > 0.5, np.nan, 0))}, "step 26 .* NaN"),
        ({"act": lambda c, o: (c, o[:, :2])}, r"shape \(208, 2\). It should be \(208,\)"),
        ({"act": lambda c, o: o[:, 0]}, "should return a pair"),
        ({"act": lambda c, o: (c, None)}, "not an array of numbers"),
        ({"observation_names": ["price"]}, "some of: time, dt"),
    ],
)
def test_a_faulty_policy_gets_a_clear_message(members, message):
    policy = Linear()
    vars(policy).update(members)

    with pytest.raises(brokerjax.InputError, match=message):
        brokerjax.audit(policy, JUDGING)


def test_the_command_finds_a_module_in_the_working_folder(tmp_path):
    (tmp_path / "mine.py").write_text(
        "class Idle:\n"
        "    observation_names = ['time']\n"
        "    def initial_carry(self, paths): print('hello')\n"
        "    def act(self, carry, seen): return carry, 0 * seen[:, 0]\n"
    )
    words = ["audit", "mine:Idle", "game.steps=50", "evaluation.paths=128", "--json"]
    found = strict_json(command(*words, cwd=tmp_path).stdout)

    assert found["lq_loss"]["mean"] == pytest.approx(found["baselines"]["no_hedge"]["lq_loss"])


def test_an_environment_carries_on_the_same_after_pickling():
    env, action = gymnasium.make("brokerjax/Broker-v0", steps=50).unwrapped, np.ones(1, np.float32)
    env.reset(seed=3)
    env.step(action)
    copy = pickle.loads(pickle.dumps(env))

    np.testing.assert_equal(copy.step(action), env.step(action))
