import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import GOLDEN, best_gains, exact_score, follow, problem_of, simple_gains, value_of

import brokerjax
from brokerjax.broker.game import Broker
from brokerjax.evaluation.paths import Paths, score_paths
from brokerjax.pytrees import as_float32
from brokerjax.rollout.policy import Policy
from brokerjax.runs.games import prepared


@pytest.mark.parametrize("name", GOLDEN["cases"])
def test_solve_matches_an_independent_implementation(name):
    case = GOLDEN["cases"][name]
    solution = brokerjax.solve({"game": case["game"]})

    assert solution["value"] == pytest.approx(case["value"], rel=1e-6)
    assert solution["grid_check"] == pytest.approx(case["grid_check"], rel=1e-6, abs=0)
    for key in ("curvature", "reference_gains", "nash_broker_gains", "nash_informed_gains"):
        for n, row in zip(case["at_steps"], case[key], strict=True):
            np.testing.assert_allclose(solution[key][n], row, rtol=0, atol=1e-6 * np.abs(row).max())


def test_solving_leaves_the_callers_precision_alone():
    assert best_gains(Broker(steps=100)).dtype == np.float64
    assert jnp.ones(1).dtype == jnp.float32


@pytest.mark.parametrize("name", GOLDEN["unclipped_linear_policies"])
def test_linear_policies_lose_exactly_their_lq_loss(name):
    game = Broker()
    gains = simple_gains(game).get(name, best_gains(game))
    if name.startswith("frozen"):
        game = Broker(execution_cost=float(name.rpartition("_")[2]))

    score = exact_score(game, gains)

    assert score._asdict() == pytest.approx(GOLDEN["unclipped_linear_policies"][name], rel=1e-8)
    assert value_of(game) - score.payoff == pytest.approx(score.lq_loss, rel=1e-9)


class Wavy(Policy):
    """Nothing like linear, and often at the limit."""

    @property
    def observation_names(self):
        return ("broker_inventory", "uninformed_flow")

    def act(self, carry, observation):
        return carry, -150 * jnp.tanh(observation[:, :1] / 4) + 20 * jnp.sin(observation[:, 1:])


def simulate(parameters, policy):
    market = as_float32(problem_of(parameters))
    scores = jax.jit(lambda: score_paths(market, policy, Paths(jax.random.key(1), 20_000, 5000)))()
    return {name: np.asarray(values, np.float64) for name, values in scores.items()}


def errors_from(values, expected):
    return abs(values.mean() - expected) / (values.std() / np.sqrt(values.size))


def test_a_clipped_nonlinear_policy_loses_its_lq_loss_too():
    parameters = Broker(steps=100, action_limit=40)
    scores = simulate(parameters, Wavy())
    value = value_of(parameters)

    assert scores["clipped_share"].mean() > 0.05
    assert errors_from(scores["payoff"] + scores["lq_loss"], value) < 3.5
    assert errors_from(scores["payoff"], value) > 30


def test_simulation_agrees_with_exact_scoring():
    parameters = Broker(**GOLDEN["cases"]["resilient"]["game"], action_limit=None)
    parameters = parameters.model_copy(update={"steps": 100})
    gains = simple_gains(parameters)["pass_through"] + [-4, 0, 0, 0, 0]
    scores, exact = simulate(parameters, follow(parameters, gains)), exact_score(parameters, gains)

    assert errors_from(scores["payoff"], exact.payoff) < 3.5
    assert errors_from(scores["pnl"], exact.payoff) < 3.5
    assert errors_from(scores["lq_loss"], exact.lq_loss) < 3.5
    assert errors_from(scores["squared_action_error"], exact.action_rmse**2) < 3.5


def test_the_grid_error_is_first_order_in_the_action_and_second_in_the_loss():
    # On finer grids the gap between open-loop and feedback play starts to show.
    coarse, fine = (brokerjax.solve({"game.steps": n})["grid_check"] for n in (500, 1000))

    assert np.log2(coarse["action_rmse"] / fine["action_rmse"]) == pytest.approx(1, abs=0.05)
    assert np.log2(coarse["lq_loss"] / fine["lq_loss"]) == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ({"impact": 3}, "not concave.*game.impact"),
        ({"impact": 10}, "not concave.*game.impact"),
        ({"impact": 0.0025, "broker_terminal_penalty": 0}, "not concave"),
        ({"impact": 1, "informed_terminal_penalty": 1e-3}, "pole.*more game.steps"),
        ({"steps": 50, "flow_reversion": 150}, "game.flow_reversion.*Raise game.steps"),
        ({"steps": 100, "resilience": 100}, "game.resilience"),
        ({"flow_volatility": 1e200}, "not finite"),
    ],
)
def test_games_with_no_answer_are_refused(game, message):
    with pytest.raises(brokerjax.InputError, match=message):
        brokerjax.solve({"game": game})


def test_the_first_order_reward_needs_a_fine_grid():
    prepared(Broker()).training_values("first_order")
    with pytest.raises(brokerjax.InputError, match=r"agent\.reward"):
        brokerjax.train({"agent.reward": "first_order", "game.steps": 100})
