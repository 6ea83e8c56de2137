"""The bracket, against the grid, Riccati and a convex solver."""

import jax
import numpy as np
import pytest
from curves import BoundedBand
from scipy import optimize
from support import prepared

import brokerjax
from brokerjax.exact import foresight
from brokerjax.exact.spreads import convex_game
from brokerjax.games.portfolio import Portfolio
from brokerjax.numerical.bracket import blank_answer
from brokerjax.pytrees import as_float32


def solved(name, *keys, answer="bracket"):
    return brokerjax.solve(None, f"game.name={name}", f"evaluation.answer={answer}", *keys)


def test_a_spread_is_read_off_the_step_and_the_rest_is_the_game_without_it():
    convex = convex_game(prepared(Portfolio(steps=20, half_spread=0.04)).dynamics)
    plain = prepared(Portfolio(steps=20)).answer

    np.testing.assert_allclose(convex.spreads, np.full((20, 3), 0.04 / 20))
    np.testing.assert_allclose(convex.linear.rule, plain.rule, atol=1e-9)
    assert convex.linear.value == pytest.approx(plain.value)


def test_the_dual_is_a_bound_after_any_rounds_and_closes_on_a_convex_solvers_optimum():
    dynamics, steps, random = prepared(BoundedBand(steps=8)).dynamics, 8, np.random.default_rng(0)
    convex = convex_game(dynamics)
    answer, signal = as_float32(blank_answer(dynamics, convex)), random.normal(0, 0.3, steps)
    surprises = random.normal(0, 0.02, (steps, 1, 2))

    def misses(speeds):
        held = np.append(0, speeds.cumsum()[:-1] / steps)
        return speeds - (convex.linear.rule[:, 0] * np.c_[held, signal, np.ones(steps)]).sum(1)

    def loss(sides):
        speeds = sides[:steps] - sides[steps:]
        fee = surprises[:, 0, 0] @ speeds.cumsum() / steps
        bends = convex.linear.curvature[:, 0, 0]
        return bends @ misses(speeds) ** 2 + 0.03 / steps * sides.sum() - fee

    limits = [(0, 4)] * steps + [(0, 2)] * steps
    least = optimize.minimize(loss, np.zeros(2 * steps), bounds=limits, tol=1e-14).fun
    idle = np.zeros((steps, 1, 1))
    given = answer, convex.loop, misses(idle.ravel())[:, None, None], idle, idle, surprises
    bound = jax.jit(foresight.gaps)
    bounds = [bound(*as_float32(given), rounds)[0] for rounds in (0, 3, 2000)]

    assert bounds[0] > bounds[1] > bounds[2]
    assert bounds[2] == pytest.approx(loss(np.zeros(2 * steps)) - least, rel=1e-3)


@pytest.mark.parametrize(
    "game", ["curves:Band", pytest.param("curves:BoundedBand", marks=pytest.mark.slow)]
)
def test_the_grids_value_lies_inside_it(game):
    bracket, grid = solved(game), solved(game, answer="grid")

    assert (bracket["answer"], grid["answer"]) == ("bracket", "grid")
    assert grid["value"] < bracket["value"] + bracket["value_error"]
    assert bracket["value"] < grid["value"] + grid["value_error"] + bracket["value_error"] / 2
    assert bracket["value_error"] < 0.001
    assert bracket["sees_hidden"] == ["signal"] * (game == "curves:BoundedBand")


@pytest.mark.slow
def test_it_closes_on_riccati_where_there_is_no_spread():
    found, exact = (solved("portfolio", "game.steps=20", answer=own) for own in ("bracket", "auto"))

    assert found["value"] == pytest.approx(exact["value"], rel=1e-5)
    assert found["value_error"] < 1e-5


@pytest.mark.slow
def test_the_broker_with_a_spread_has_the_value_of_an_independent_bracket():
    found = solved("broker", "game.steps=100", "game.half_spread=0.05", answer="auto")

    assert found["answer"] == "bracket"
    assert found["value"] == pytest.approx(-0.325, abs=0.004)
    assert 0 < found["value_error"] <= 0.002


@pytest.mark.parametrize(
    ("game", "reason"),
    [
        (["curves:Rebate"], "not convex"),
        (["curves:Band", "game.exponent=3"], "reward from `step` is not quadratic"),
        (["option_hedging"], "does not make the next price linear"),
        (["broker", "game.steps=50", "game.half_spread=0.05", "game.regime_ratio=2"], "remembers"),
    ],
)
def test_there_is_none_where_convexity_cannot_be_shown(game, reason):
    with pytest.raises(brokerjax.InputError, match=reason):
        solved(*game)
