"""The parallel engine must give the sequential engine's paths, or own up."""

from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SMALL, read_json

import brokerjax
from brokerjax.compute import algebra
from brokerjax.rollout import newton
from brokerjax.rollout.engines import Engine
from brokerjax.rollout.episodes import play
from brokerjax.rollout.randomness import game_shocks
from brokerjax.runs import batches
from brokerjax.runs.assembly import task_of
from brokerjax.store.configs import load_config

STEPS, PATHS = 60, 6
PIECES = {
    "game": {"half_spread": 0.05, "cost_exponent": 0.6, "regime_ratio": 2},
    "game.client_spread": 0.3,
    "game.client_noise": 5,
}
CASES = {
    "plain": ({}, 1),
    "held": ({"agent.network.midprice": True}, 5),
    "books": ({"agent.network": {"information": "partial", "books": "flow+inventory"}}, 1),
    "pieces": (PIECES, 3),
}


@partial(jax.jit, static_argnums=0)
def played(engine, game, policy, shocks, noise):
    return play(game, policy, shocks, noise, hold=STEPS // len(noise), engine=Engine(engine))


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=12)
@given(seed=st.integers(0, 99), limit=st.floats(10, 60), spread=st.floats(0, 0.1))
def test_both_engines_play_the_same_twins(name, seed, limit, spread):
    changes, hold = CASES[name]
    game = {"steps": STEPS, "action_limit": limit, "resilience": 2, "initial_broker_inventory": 1}
    run = task_of(load_config(SMALL, [{"game": game, "agent.network.hidden": [5]}, changes]))
    policy = run.agent.policy(run.agent.init(jax.random.key(0))).with_distribution(
        log_std=np.float32(0)
    )
    random = np.random.default_rng(seed)
    weights = jax.tree.map(lambda w: w + spread * random.normal(size=w.shape), policy.weights)
    shocks = game_shocks(run.problem.dynamics, jax.random.key(seed), jnp.arange(PATHS // 2))
    noise = np.float32(random.normal(size=(STEPS // hold, PATHS // 2, 1)))
    inputs = (policy.replace(weights=weights), jnp.tile(shocks, 2), np.hstack([noise, -noise]))

    parallel, sequential = (
        played(e, run.problem.dynamics, *inputs) for e in ("parallel", "sequential")
    )

    assert (np.abs(sequential.proposed_actions) > limit).any()
    assert parallel.effort.fell_back.sum() < PATHS / 2
    pairs = zip(*map(jax.tree.leaves, (parallel._replace(effort=None), sequential)), strict=True)
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-4 * np.abs(theirs).max())


def pendulums(shocks, gain, unit=1.0):
    """Three variables and two actions, with nothing of the broker in them."""

    def choose(z, shock):
        return gain * jnp.stack([jnp.tanh(z[0] / unit), z[1] * z[2] / unit])

    def advance(z, action, shock):
        pull = jnp.stack([z[1] * unit, action[0] - jnp.sin(z[0] / unit) - z[1], action[1] - z[2]])
        return z + 0.01 * pull + 0.05 * shock * jnp.array([[unit], [1], [1]])

    return newton.Recurrence(choose, advance, jnp.zeros(shocks.shape[1:]), shocks)


def by_hand(problem):
    z, actions = [problem.start], []
    for row in problem.rows:
        actions.append(problem.choose(z[-1], row))
        z.append(problem.advance(z[-1], actions[-1], row))
    return np.stack(z), np.stack(actions)


def test_any_state_and_action_are_solved_to_the_precision_in_use():
    with jax.enable_x64(True):
        problem = pendulums(jnp.asarray(np.random.default_rng(0).normal(size=(200, 3, 4))), -0.5)
        states, actions, effort = newton.solve(problem)

        chex.assert_trees_all_close((states, actions), by_hand(problem), atol=1e-12, rtol=0)
    assert not effort.fell_back.any()
    assert 2 < effort.iterations.max() < 10


def logistic_map(rate):
    return newton.Recurrence(
        lambda z, _: rate * z[0] * (1 - z[0]),
        lambda z, action, _: action[None],
        jnp.array([[0.3, 0.3]]),
        jnp.zeros(300),
    )


def test_only_a_path_that_newton_cannot_solve_falls_back_even_in_a_batch():
    solve = jax.jit(jax.vmap(lambda rate: newton.solve(logistic_map(rate))))
    rates = jnp.array([[3.99, 1.4], [1.4, 1.4]])  # chaos, and fixed points

    states, _, effort = solve(rates)

    assert effort.fell_back.tolist() == [[True, False], [False, False]]
    z = states[:, :, 0]
    np.testing.assert_allclose(z[:, 1:], rates[:, None] * z[:, :-1] * (1 - z[:, :-1]), 1e-5)
    assert "stablehlo.case" in solve.lower(rates).as_text()  # a branch, not both sides


def test_small_defects_that_add_up_are_not_taken_for_a_solution():
    creeping = newton.Recurrence(
        lambda z, _: 0 * z[0], lambda z, a, _: z + 2**-22, jnp.ones((1, 1)), jnp.zeros(2**14)
    )
    assert newton.solve(creeping).states[-1, 0, 0] == pytest.approx(1 + 2**-8, rel=1e-6)


@pytest.mark.parametrize("steps", [1, 2, 37, 64])
@pytest.mark.parametrize("decay", [0.0, 0.9, 1.0])
def test_the_gpus_discounted_sums_are_the_definition(monkeypatch, steps, decay):
    monkeypatch.setattr(algebra, "on_cpu", lambda: False)
    terms = np.random.default_rng(0).normal(size=(steps, 2))
    expected = [decay ** np.arange(steps - n) @ terms[n:] for n in range(steps)]

    np.testing.assert_allclose(algebra.discounted_sums(terms, decay), expected, atol=1e-5)


SHORT = SMALL | {"training.transitions": 4000, "agent.network.hidden": [4, 4]}


@pytest.mark.slow
def test_training_takes_the_same_course_on_any_engine_and_records_fallbacks(tmp_path, monkeypatch):
    def train(name, *changes):
        return brokerjax.train(SHORT, *changes, out=tmp_path / name)["runs"][1]

    plain, unrolled = train("plain"), train("unrolled", "training.unroll=4")
    parallel = train("parallel", "training.engine=parallel")
    monkeypatch.setattr(newton, "MAX_ITERATIONS", 1)
    hurried = train("hurried", "training.engine=parallel", "training.validations=2")

    for run in (unrolled, parallel, hurried):
        assert run["exploration_cost"] == pytest.approx(plain["exploration_cost"], rel=1e-3)
        assert run["curve"]["validation_payoff"][-1] == pytest.approx(
            plain["curve"]["validation_payoff"][-1], rel=1e-3
        )
    assert [(run["engine"], run["fallbacks"]) for run in (plain, parallel, hurried)] == [
        ("sequential", 0),
        ("parallel", 0),
        ("parallel", 10 * 4),
    ]


def test_a_folder_keeps_the_engine_that_auto_first_chose(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(batches, "usual_engine", lambda *_: "parallel")
        brokerjax.train(SHORT, out=tmp_path)

    runs = brokerjax.train(SHORT, "seeds=4", out=tmp_path)["runs"]

    assert [run["engine"] for run in runs] == ["parallel"] * 4
    assert read_json(tmp_path / "config.json")["config"]["training"]["engine"] == "auto"
