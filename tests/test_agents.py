"""Every algorithm on problems with known answers, so that a bug can be told from a hard game."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, stats
from support import SMALL, read_json, write_yaml

import brokerjax
from brokerjax.agents.base import Progress
from brokerjax.agents.replay_buffer import ReplayBuffer
from brokerjax.agents.trpo import trust_region_step
from brokerjax.evaluation.paths import Paths, score_paths
from brokerjax.networks.critics import ActionCritic
from brokerjax.pytrees import take
from brokerjax.rollout.simulator import Simulator
from brokerjax.runs.assembly import task_of
from brokerjax.store.configs import load_config

KEY = jax.random.key(0)
# Holding 3, with no clients: sell evenly at 3 / (1 + a/φ) = 2.5, for a value of −9 / (1/a + 1/φ).
LIQUIDATION = {
    "game": {
        "steps": 4,
        "execution_cost": 0.2,
        "impact": 0,
        "signal_volatility": 0,
        "signal_reversion": 1,
        "flow_volatility": 0,
        "flow_reversion": 1,
        "initial_broker_inventory": 3,
        "action_limit": 5,
    },
    "agent.paths": 32,
    "agent.network": {"hidden": [8], "actor": "gains"},
}
# With clients and no starting inventory, the best action depends on the state.
HEDGING = {"game": {"flow_volatility": 3, "initial_broker_inventory": 0}}
START = np.float32([[0, 0.25, 3, 0, 0, 0, 0]])
UPDATES = 600

REPLAYED = {"agent.rounds": 4, "agent.replay_size": 2048, "agent.learning_rate": 1e-2}
GENTLE = REPLAYED | {"agent": {"critic_learning_rate_share": 1, "huber_delta": 0.1}}
GENTLE["agent.learning_rate"] = 3e-3
ON_POLICY = {"agent.learning_rate": 1e-2, "agent.exploration": 0.3}
# A row's paths share the actor's noise, so a batch of many short rows averages it out.
SOFT = {"agent.paths": 4, "agent.rounds": 8}
SOFT |= {"agent.exploration": 0.13, "agent.final_exploration_share": 1}
PROBED = {
    "reinforce": ("reinforce", ON_POLICY),
    "reinforce-no-baseline": ("reinforce-no-baseline", ON_POLICY),
    "a2c-softmax": ("a2c", ON_POLICY | {"agent.distribution": "softmax"}),
    "a3c": ("a3c", ON_POLICY | {"agent.learning_rate": 3e-3}),
    "trpo-state-std": ("trpo", {"agent.minibatches": 2, "agent.distribution": "state_gaussian"}),
    "ddpg": ("ddpg", GENTLE),
    "td3": ("td3", GENTLE),
    "sac": ("sac", GENTLE | SOFT),
    "dqn": ("dqn", REPLAYED | {"agent.rounds": 1, "agent.critic_steps": 4}),
    "apg": ("apg", {"training.steps": None}),
}


def task(preset, *changes):
    return task_of(load_config(preset, [LIQUIDATION, *changes]))


@jax.jit
def solve_probe(run, seed_key):
    def update(state, number):
        simulator, key = Simulator(run.problem.dynamics), jax.random.fold_in(seed_key, number)
        state, report = run.agent.update(state, simulator, key, Progress(number, UPDATES))
        return state, report.metrics

    state, metrics = jax.lax.scan(update, run.agent.init(seed_key), jnp.arange(UPDATES))
    found = jax.tree.map(lambda m: m[-50:].mean(), metrics) | examine(run, state)
    return found, examine(run, run.agent.init(seed_key))


def examine(run, state):
    policy = run.agent.policy(state)
    carry, found = policy.initial_carry(1), {}
    if "value" in policy.abilities:
        found["value"] = policy.value(carry, START)[0]
    if "q_value" in policy.abilities:
        found["q_of_waiting"] = policy.q_value(carry, START, jnp.array([[-1.0]]))[0]
    loss = score_paths(run.problem, policy, Paths(KEY, 256, 256))["lq_loss"].mean()
    return found | {"action": policy.act(carry, START)[1][0, 0], "lq_loss": loss}


def checks(liquidation, hedging):
    passed = {
        "action": liquidation["action"] == pytest.approx(-2.5, abs=0.15),
        "selling": liquidation["lq_loss"] < 0.03,  # never selling loses 7.5
        "hedging": hedging["lq_loss"] < 0.03,  # never hedging loses about 1
    }
    if "value" in liquidation:
        passed["value"] = liquidation["value"] == pytest.approx(-1.5, abs=0.1)
    if "q_of_waiting" in liquidation:  # H = aΔt + Δt² / (0.75 / a + 1 / φ), and the miss is 1.5
        cost = liquidation["value"] - liquidation["q_of_waiting"]
        passed["q"] = cost == pytest.approx((0.05 + 0.0625 / 4.75) * 1.5**2, rel=0.25)
    return passed


@pytest.mark.parametrize("name", PROBED)
def test_each_agent_finds_known_actions_and_values_that_it_lacks_untrained(name):
    preset, changes = PROBED[name]
    found = (solve_probe(task(preset, changes, game), KEY) for game in ({}, HEDGING))
    trained, untrained = zip(*found, strict=True)

    assert all(checks(*trained).values()), str(trained[0])
    assert not any(checks(*untrained).values()), untrained
    assert ("value" in trained[0]) == (name not in ("reinforce-no-baseline", "apg"))
    if name == "sac":
        assert abs(trained[0]["excess_entropy"]) < 0.2


def test_a_trust_region_step_is_the_natural_gradient_scaled_to_the_limit():
    fisher, gradient = jnp.array([[4.0, 1], [1, 2]]), jnp.array([1.0, -3])

    def step(kl):
        return trust_region_step(lambda x: gradient @ x, kl, jnp.zeros(2), 0.02, 0, 5)

    def quadratic(x):
        return x @ fisher @ x / 2

    natural = -np.linalg.solve(fisher, gradient)
    full = natural * np.sqrt(0.02 / quadratic(natural))
    np.testing.assert_allclose(step(lambda x: quadratic(x) - 1e-6), full, rtol=1e-4)
    # Where the true divergence outgrows its quadratic model, the search backs off.
    np.testing.assert_allclose(step(lambda x: quadratic(x) + (x**4).sum()), 0.7 * full, rtol=1e-4)
    np.testing.assert_array_equal(step(lambda x: quadratic(x) + 1), 0)


def test_a3c_workers_are_left_with_weights_of_different_ages():
    run = task("a3c")
    state, report = jax.jit(
        lambda: run.agent.update(
            run.agent.init(KEY), Simulator(run.problem.dynamics), KEY, Progress(0, 9)
        )
    )()
    gains = state.copies.actor["params"]["time_weights"]["Dense_0"]["kernel"]

    chex.assert_trees_all_equal(take(state.copies, -1), state.learner.weights)
    assert len(np.unique(gains[:, 0, 0])) == 4
    assert report.trades.actions.shape == (4, 1, 4 * 32)  # every worker's episodes are priced


def test_replay_forgets_the_oldest_and_never_samples_an_empty_row():
    replay = ReplayBuffer.empty(jnp.zeros((1, 2)), capacity=5).adding(jnp.full((3, 2), 1.0))
    assert set(replay.sample(KEY, (99,)).ravel().tolist()) == {1}

    replay = replay.adding(jnp.arange(2.0, 6)[:, None] * jnp.ones(2))
    assert sorted(replay.rows[:, 0].tolist()) == [1, 2, 3, 4, 5]


def untrained(preset, *changes, paths=1):
    run = task(preset, *changes)
    policy = run.agent.policy(jax.jit(run.agent.init)(KEY))
    return run, policy, policy.example_inputs(paths)[1]


def test_softmax_draws_follow_its_probabilities():
    _, policy, features = untrained(
        "a2c", {"agent.distribution": "softmax", "agent.speeds": 3}, paths=1000
    )
    noise = stats.norm.ppf((np.arange(1000) + 0.5) / 1000)[:, None]
    shape = jax.tree.map(
        lambda w: np.log([0.2, 0.5, 0.3]) if w.shape == (3,) else w, policy.weights.shape
    )
    policy = policy.replace(weights=policy.weights.replace(shape=shape))
    policy = policy.with_distribution(log_std=20.0)
    softmax, top = policy.distribution, policy.space.limits.high
    draws = policy.choose(features, noise)
    assert np.unique(draws, return_counts=True)[1].tolist() == [200, 500, 300]
    np.testing.assert_allclose(policy.choose(features), 0.1 * top[0], rtol=1e-4)
    log_prob = softmax.law(policy.propose(features)[1]).log_prob(softmax.outcome(policy.space, top))
    np.testing.assert_allclose(log_prob, np.log(0.3), rtol=1e-5)


def test_a_squashed_density_integrates_to_one_and_is_finite_at_the_limit():
    (_, policy, features), noise = untrained("sac", paths=999), np.linspace(-5, 5, 999)[:, None]
    squashed, (_, proposal) = policy.distribution, policy.propose(features)
    (draws, log_density), (far, log_far) = (
        (squashed.choose(proposal, own), squashed.log_prob_drawn(proposal, own))
        for own in (noise, np.full(1, 999.0))
    )

    assert integrate.trapezoid(np.exp(log_density[0]), draws.ravel()) == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(far, policy.space.limits.high[0], rtol=1e-6)
    assert np.isfinite(log_far).all()


@pytest.mark.parametrize(("preset", "expected"), [("td3", -1), ("sac", -1), ("ddpg", 2)])
def test_twin_critics_believe_the_lower(preset, expected):
    run, policy, later = untrained(preset, paths=2)

    class Disagreeing(ActionCritic):
        def parts(self, weights, features, actions, which=0):
            return (2, -1)[which] + 0 * actions[..., 0], 0

    weights = policy.weights.replace(log_temperature=-99.0)
    policy = policy.replace(weights=weights, critic=Disagreeing(**vars(policy.critic)))
    np.testing.assert_allclose(run.agent.later_values(policy, weights, later, KEY), expected, 1e-6)


def test_an_off_policy_sweep_is_saved_and_diagnosed(tmp_path):
    changes = {key: SMALL[key] for key in SMALL if not key.startswith("agent")}
    changes |= {"agent.decisions": 25, "agent.rounds": 10, "agent.network.hidden": [8]}
    file = write_yaml(tmp_path / "s.yaml", {"base": "ddpg", "set": changes, "diagnose": True})
    (row,) = brokerjax.sweep(file, out=tmp_path / "out")
    folder = tmp_path / "out" / row["point"]
    policy, costs = brokerjax.load_policy(folder), read_json(folder / "metrics.json")["runs"][0]

    ranking = read_json(folder / "diagnosis.json")["ranking"]
    assert ranking["one_sided"]["accuracy"] > 0.8
    assert row["ranking_accuracy"] == ranking["centred"]["accuracy"]
    assert (row["transitions"], row["uses_model"], row["uses_reference"]) == (240_000, False, False)
    assert costs["curve"]["exploration_cost"][-1] == pytest.approx(costs["exploration_cost"])
    long = [[0.5, 0.02, 3, 0, 0, 0, 0]] * 2
    selling, buying = policy.q_value(policy.initial_carry(2), long, np.array([-6.0, 30]))
    assert selling > buying
