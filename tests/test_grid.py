"""The grid, against optima that are known in other ways."""

from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import brokerjax
from brokerjax.exact.action_search import Search, best_actions
from brokerjax.exact.lattice import interpolate, lattice_of
from brokerjax.exact.quadrature import LatticeRule
from brokerjax.numerical import choice
from brokerjax.pytrees import as_float32


def solved(name, *keys, answer="grid"):
    return brokerjax.solve(None, f"game.name={name}", f"evaluation.answer={answer}", *keys)


def assert_holds(found, optimum, within):
    assert found["answer"] == "grid"
    assert abs(found["value"] - optimum) <= found["value_error"] + 1e-6 * abs(optimum) <= within


@given(st.integers(0, 1000))
def test_cubics_are_exact_for_a_quadratic_inside_and_outside_any_axes(seed):
    random = np.random.default_rng(seed)
    axes = [random.uniform(0.3, 0.6, count).cumsum() for count in random.integers(7, 12, 2)]
    axes = [axis - axis.mean() for axis in axes]

    def quadratic(x, y):
        return 1 + 0.1 * (x - 2 * y + x * y) - x**2 + 2 * y**2

    table, x = quadratic(*np.meshgrid(*axes, indexing="ij")).ravel(), random.uniform(-3, 4, (2, 50))
    found = interpolate(*as_float32((lattice_of(axes), np.resize(table, 121), x)))
    np.testing.assert_allclose(found, quadratic(*x), rtol=1e-3, atol=0.002)


@given(st.integers(0, 1000))
def test_cubics_make_no_peak_beside_a_cliff(seed):
    random = np.random.default_rng(seed)
    axis = random.uniform(0.2, 1, 9).cumsum()
    table, x = -np.exp(random.uniform(0, 3, 9).cumsum()), np.linspace(axis[0], axis[-1], 200)
    found = interpolate(*as_float32((lattice_of([axis]), table, x[None])))

    cells = np.searchsorted(axis, x).clip(1, 8)
    shares = (found - table[cells - 1]) / (table[cells] - table[cells - 1])
    assert (np.abs(shares - 0.5) <= 0.5001).all()


def test_shifted_points_give_the_chance_of_a_jump_without_bias():
    rule = as_float32(LatticeRule.of(np.array([True, False]), 8, is_smooth=False))
    shocks = np.random.default_rng(0).standard_normal((2, 20_000), np.float32)
    means = rule.mean(lambda node: 1.0 * (node[0] > 1), shocks)

    assert abs(means.mean() - stats.norm.sf(1)) < 4 * means.std() / 20_000**0.5 < 0.002


def test_the_search_finds_a_dead_zone_and_a_bound():
    wanted = jnp.array([-9.0, -0.3, 0.0, 0.4, 2.0, 30.0])
    search = as_float32(Search(np.zeros(1), np.full(1, -50), np.full(1, 10), 6, 8))
    best, _ = best_actions(lambda a: -((a[:, 0] - wanted) ** 2) - jnp.abs(a[:, 0]), search, 6)

    np.testing.assert_allclose(best[:, 0], [-8.5, 0, 0, 0, 1.5, 10], atol=1e-3)


@pytest.mark.parametrize(
    "game",
    [
        ["curves:Band", "game.half_spread=0"],
        ["curves:TiedVenues"],
        pytest.param(["execution", "game.steps=40"], marks=pytest.mark.slow),
    ],
    ids=lambda game: game[0],
)
def test_it_agrees_with_riccati(game):
    exact = solved(*game, answer="auto")

    assert (exact["answer"], exact["value_error"]) == ("riccati", 0)
    assert_holds(solved(*game), exact["value"], within=0.003)


@pytest.mark.parametrize(
    ("game", "optimum", "known_to", "regret"),
    [
        ("curves:Band", 0.0482, 0.0003, 0.048),
        pytest.param("option_hedging", -0.4090, 0.0005, 0.159, marks=pytest.mark.slow),
    ],
)
def test_it_reaches_the_values_of_an_independent_grid(game, optimum, known_to, regret):
    found = solved(game, answer="auto")

    assert found["answer"] == "grid"
    assert abs(found["value"] - optimum) < 0.01 * regret
    assert abs(found["value"] - optimum) < found["value_error"] + known_to < 0.02 * regret


def test_whole_units_a_fixed_fee_and_a_jump_agree_with_a_recursion():
    values = np.zeros(9)
    for _ in range(12):
        held = np.arange(9)
        selling = 0.7 * (held > 0) * (2 + np.roll(values, 1) - values) + values - 0.1 * held
        orders = held - held[:, None]
        worths = selling - 1.2 * (orders > 0) - 0.5 * orders
        values = np.where((orders >= 0) & (orders <= 6), worths, -np.inf).max(1)

    assert_holds(solved("curves:Stock"), values[0], within=0.02 * values[0])


def test_an_order_far_beyond_the_typical_action_is_the_critical_fractile():
    optimum = 200 - 3 * 20 * stats.norm.pdf(stats.norm.ppf(2 / 3))
    assert_holds(solved("curves:Newsvendor"), optimum, within=0.5)


def test_a_game_with_no_shock_agrees_with_a_search_over_its_plans():
    def loss(speeds):
        held = speeds.cumsum() / 2
        rates = held - 1e-3 * speeds**2 - 0.03 * np.abs(speeds) - 0.01 * held**2
        return held[1] ** 2 - rates.sum() / 2

    best = -optimize.minimize(loss, [1.0, -1.0], method="Nelder-Mead", tol=1e-10).fun
    assert_holds(solved("curves:Certain"), best, within=0.01 * best)


def test_a_variable_that_stays_positive_gives_mertons_growth():
    assert_holds(solved("curves:Investor"), 0.2**2 / 0.4**2 / 2, within=0.002)


@pytest.mark.slow
def test_an_investor_who_pays_to_trade_falls_just_short_of_one_who_does_not(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "scripts")
    free = -0.5 * np.exp(-2 * 5 * 0.08**2 / (2 * 3 * 0.2**2))  # Merton's, with 2/3 in the stock
    costless, costly = (solved("held_out:Investor", f"game.fee={fee}") for fee in (0, 0.01))

    assert abs(costless["value"] - free) < costless["value_error"] + 2e-4 < 0.006
    assert 1.015 * free > costly["value"] > 1.04 * free


@pytest.mark.slow
def test_the_market_makers_recursion_is_matched(monkeypatch):
    monkeypatch.setitem(choice._REFINING_SECONDS, "asked", 5)
    game = ["market_making", "game.steps=10", "game.arrival_rate=5", "game.inventory_limit=2"]
    game += ["game.running_penalty=0.5", "game.terminal_penalty=0.2"]
    exact = solved(*game, answer="auto")

    assert exact["answer"] == "own"
    assert_holds(solved(*game), exact["value"], within=0.03)


@pytest.mark.parametrize(
    ("game", "reason"),
    [
        (["broker"], "at most 3 state variables and 2 actions, not 5 and 1"),
        (["curves:Band", "game.steps=20000"], "would not fit"),
        (["curves:MoneyPump"], "explodes|outgrows every box"),
    ],
)
def test_what_it_cannot_solve_is_refused_with_the_reason(game, reason):
    with pytest.raises(brokerjax.InputError, match=reason):
        solved(*game)
