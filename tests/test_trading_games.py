"""Execution, portfolio and market making. The values are from an independent implementation."""

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support import fixed_rules, problem_of

import brokerjax
import brokerjax.adapters.gymnasium
from brokerjax.evaluation.paths import Paths, score_paths
from brokerjax.pytrees import as_float32
from brokerjax.store.configs import load_config

CALM = {"name": "execution", "signal_volatility": 0, "impact": 0}
TIGHT = {
    "name": "market_making",
    "steps": 500,
    "running_penalty": 1,
    "terminal_penalty": 0.1,
    "inventory_limit": 20,
}


@pytest.mark.parametrize(
    ("game", "value", "gains"),
    [
        ({"name": "execution"}, -0.135096710, [-3.175906026, -368.615091384, 59.029152077]),
        (CALM, -0.317856240, None),
        (
            {"name": "portfolio"},
            0.668906497,
            [-2.934491034, -1.277970164, -0.698372702, 85.084058732, -3.567467583, -2.808755767],
        ),
        ({"name": "market_making"}, 68.255934531, None),
        (TIGHT, 62.773322163, None),
    ],
)
def test_values_and_first_gains(game, value, gains):
    found = brokerjax.solve({"game": game})

    assert found["value"] == pytest.approx(value, abs=1e-9)
    if gains:
        np.testing.assert_allclose(np.atleast_2d(found["reference_gains"][0])[0], gains, atol=1e-9)


def test_execution_tends_to_the_almgren_chriss_closed_form():
    rate, root = (0.01 / 1e-3) ** 0.5, (0.01 * 1e-3) ** 0.5
    closed = -100 * root / np.tanh(rate + np.arctanh(root / 1))
    coarse, fine = (brokerjax.solve({"game": CALM | {"steps": n}})["value"] for n in (1000, 4000))

    assert closed == pytest.approx(-0.317355840, abs=1e-9)
    assert (coarse - closed) / (fine - closed) == pytest.approx(4, rel=0.01)


def scores(keys, rule, paths=4000):
    game = load_config({"game": keys}).game
    problem, policy = as_float32((problem_of(game), fixed_rules(game)[rule]))
    found = jax.jit(lambda: score_paths(problem, policy, Paths(jax.random.key(0), paths, 1000)))()
    return problem.answer.value, {name: np.float64(values) for name, values in found.items()}


def is_centred_on(values, expected, slack=0.0):
    return abs(values.mean() - expected) < 3.5 * values.std() / np.sqrt(values.size) + slack


@pytest.mark.parametrize(
    ("game", "rule", "regret", "digit"),
    [
        ({"name": "execution"}, "even", 0.32, 0.005),
        (CALM, "even", 0.116, 0.0005),
        ({"name": "portfolio"}, "even", 0.71, 0.005),
        ({"name": "market_making"}, "constant", 68.255934531 - 68.053306589, 0),
        (TIGHT, "constant", 62.773322163 - 10.949253434, 0),
        (TIGHT, "reference", 0, 1e-6),
    ],
)
def test_regret_is_the_payoff_gap(game, rule, regret, digit):
    value, found = scores(game, rule)

    assert is_centred_on(found["regret"], regret, digit)
    assert is_centred_on(found["payoff"] + found["regret"], value, 1e-5)
    assert ("lq_loss" in found) == (game["name"] != "market_making")


@pytest.mark.parametrize(
    ("game", "risk"),
    [
        ({"name": "execution", "signal_volatility": 0, "price_volatility": 2}, 20),
        (
            {"name": "portfolio", "signal_volatilities": [0, 0, 0]},
            (0.6 * 0.64 + 0.4 * 18.64) ** 0.5,
        ),
    ],
)
def test_holding_still_risks_the_prices_volatility(game, risk):
    pnl = scores(game | {"steps": 50}, "idle")[1]["pnl"]

    assert is_centred_on(pnl, 0)
    assert pnl.std() == pytest.approx(risk, rel=0.04)


def test_a_market_maker_earns_the_spread_and_never_passes_the_limit():
    game = load_config({"game": TIGHT}).game
    pnl = scores({"name": "market_making"}, "constant")[1]["pnl"]
    shocks = np.random.default_rng(0).normal(size=(2000, 2))
    after, _ = jax.vmap(lambda w: game.step(0, jnp.array([20.0]), jnp.zeros(2), w))(shocks)

    assert is_centred_on(pnl, 2 * 140 / np.e / 1.5)
    assert np.unique(after).tolist() == [19, 20]
    assert np.mean(after == 19) == pytest.approx(140 / 500, abs=0.03)


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ({"name": "execution", "steps": 5}, "below steps / horizon"),
        ({"name": "execution", "impact": 5, "resilience": 0}, "ill-posed.*no single finite"),
        ({"name": "portfolio", "execution_costs": [1e-3]}, "execution_costs needs 3 entries"),
        ({"name": "portfolio", "correlation": -0.6}, "so negative a correlation"),
        ({"name": "market_making", "steps": 279}, "both sides could fill"),
    ],
)
def test_ill_posed_settings_are_refused(game, message):
    with pytest.raises(brokerjax.InputError, match=message):
        brokerjax.solve({"game": game})


@pytest.mark.filterwarnings("ignore:.*(infinity|normalized)")
@pytest.mark.parametrize("name", ["Execution", "Portfolio", "MarketMaking"])
def test_gymnasiums_checker_passes(name):
    check_env(gymnasium.make(f"brokerjax/{name}-v0").unwrapped)


@pytest.mark.slow
def test_a_market_maker_learns_to_lean_against_her_inventory(tmp_path):
    small = {"game": {"steps": 60, "arrival_rate": 25}, "training.transitions": 6e5, "seeds": 1}
    small |= {"evaluation": {"paths": 256, "selection_paths": 64}, "agent.network.hidden": [8]}
    small |= {"training.steps": None, "agent.paths": 16}
    metrics = brokerjax.train("market-making-tight", small, out=tmp_path)

    assert metrics["summary"]["lq_loss"]["mean"] is None
    assert metrics["summary"]["regret"]["mean"] < 0.2 * metrics["baselines"]["constant"]["regret"]
    assert "Actions against the state" in brokerjax.report(tmp_path).read_text()
