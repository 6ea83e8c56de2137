"""What is said of a policy must be true: in any market, in any units, and with honest errors."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SMALL, exact_judge, prepared, read_json, value_of, write_yaml

import brokerjax
from brokerjax.evaluation.samples import Sample
from brokerjax.game.actions import Bounds, clip
from brokerjax.reporting.tables import run_tables
from brokerjax.rollout.randomness import Stream
from brokerjax.runs.assembly import agent_of
from brokerjax.runs.hardware import Hardware
from brokerjax.runs.results import choose
from brokerjax.runs.scoring import score_all
from brokerjax.store.configs import load_config

JUDGING = {key: SMALL[key] for key in SMALL if key.startswith(("game", "evaluation"))}
HEDGE = JUDGING | {"agent.name": "hedge", "seeds": 1}


def scored(*changes):
    config = load_config(None, [HEDGE, *changes])
    entry = (exact_judge(config.game), agent_of(config).policy(None))
    (scores,) = score_all([entry], Stream.TEST, config, Hardware.for_config(config))
    return Sample(scores, value_of(config.game)).summary()


def test_the_clipping_tail_is_priced_narrowly_and_covered():
    truth = 0.000438  # ± 0.000008, from an independent implementation
    changes = {"game.steps": 500, "evaluation.paths": 2000}
    tests = [scored(changes, {"evaluation.seed": seed}) for seed in range(20)]
    low, high = np.transpose([test["ci95"]["lq_loss"] for test in tests])

    assert np.mean([test["lq_loss"] for test in tests]) == pytest.approx(truth, abs=2e-5)
    assert np.sum((low < truth) & (truth < high)) >= 17
    assert np.median(high - low) / 2 < 0.2 * truth


def test_shifted_paths_leave_every_measure_unbiased():
    """Never hedging ignores the limit, so plain sampling without one is an independent check."""
    changes = {"agent.rule": "no_hedge", "evaluation.paths": 20_000}
    weighted = scored(changes, "game.action_limit=50", "evaluation.seed=1")
    plain = scored(changes, "game.action_limit=null")

    for name in ("lq_loss", "final_inventory_rms", "pnl_mean", "pnl_std", "pnl_worst_5_percent"):
        error = np.hypot(*(test["standard_errors"][name] for test in (weighted, plain)))
        assert (
            abs(weighted[name] - plain[name])
            < 3.5 * error
            < 0.1 * max(abs(plain[name]), plain["pnl_std"])
        ), name


def test_a_summary_takes_in_the_paths_and_says_what_choosing_cost(trained, tmp_path):
    learner, controller = read_json(trained / "metrics.json"), brokerjax.train(HEDGE, out=tmp_path)
    summary, run = learner["summary"], learner["runs"][0]

    for name in ("lq_loss", "payoff", "validation_payoff"):
        assert summary[name]["ci95"][1] > summary[name]["ci95_over_seeds"][1]
    assert summary["payoff"]["mean"] == pytest.approx(
        learner["reference"]["value"] - summary["lq_loss"]["mean"]
    )
    candidates = 1 if run["chosen_update"] == 600 else 2
    assert run["selection_transitions"] >= 50 * (4 * 32 + candidates * 128)
    assert (run["last_test"] == run["test"]) == (run["chosen_update"] == 600)
    assert controller["summary"]["lq_loss"]["ci95"] == pytest.approx(
        controller["reference"]["ci95"]["lq_loss"], rel=1e-4
    )
    cells = [
        cell for m in (learner, controller) for t in run_tables(m) for r in t.rows for cell in r
    ]
    assert not [cell for cell in cells if cell.endswith("± 0")]


def test_no_claim_lets_a_wrong_belief_beat_the_optimum(tmp_path):
    beliefs = {"optimal": None, "cheaper": 0.00119, "dearer": 0.00121}
    claim = {"title": "It wins", "minus": "optimal", "above": 0}
    content = {
        "set": HEDGE | {"game.action_limit": None, "evaluation.seed": 1, "seeds": 3},
        "variants": {name: {"agent.assumed_cost": cost} for name, cost in beliefs.items()},
        "claims": [
            claim | {"point": point, "measure": measure}
            for measure in ("payoff", "sample_payoff")
            for point in ("cheaper", "dearer")
        ],
    }
    brokerjax.sweep(write_yaml(tmp_path / "s.yaml", content), out=tmp_path / "out")

    verdicts = [claim["holds"] for claim in read_json(tmp_path / "out/claims.json")["claims"]]
    assert verdicts == ["no", "no", "unclear", "unclear"]


def test_a_controller_takes_the_limit_and_grid_of_the_market_that_it_is_judged_in(tmp_path):
    brokerjax.train(HEDGE, "game.action_limit=30", out=tmp_path / "best")
    brokerjax.train(HEDGE, "agent.rule=pass_through", out=tmp_path / "pass")

    best = brokerjax.evaluate(tmp_path / "best", "game.action_limit=1000", "game.steps=100")
    passing = brokerjax.evaluate(tmp_path / "pass", "game.signal_reversion=2")

    assert best["summary"]["lq_loss"]["mean"] < 1e-9
    assert passing["summary"]["lq_loss"]["mean"] == pytest.approx(
        passing["baselines"]["pass_through"]["lq_loss"], rel=1e-4
    )


def test_a_learner_takes_the_markets_limit_or_is_refused(tmp_path):
    brokerjax.train(SMALL, "game.action_limit=30", out=tmp_path / "ppo")
    grid = {"agent.distribution": "softmax", "training.transitions": 400, "seeds": 1}
    brokerjax.train(SMALL, grid, out=tmp_path / "grid")

    # Were it still held to 30, it would never reach a limit of 31.
    assert brokerjax.evaluate(tmp_path / "ppo", "game.action_limit=31")["runs"][0]["test"][
        "clipped_share"
    ]
    policy = brokerjax.load_policy(tmp_path / "ppo")
    assert brokerjax.audit(policy, "game.steps=50", "game.action_limit=31")["test"]["clipped_share"]
    with pytest.raises(brokerjax.InputError, match="within its own limit, from -100 to 100"):
        brokerjax.evaluate(tmp_path / "grid", "game.action_limit=200")


def test_without_an_answer_key_nothing_is_priced_and_nan_is_never_clipped_away():
    found = scored("game.half_spread=0.05")

    assert np.isnan([found["lq_loss"], found["action_rmse"]]).all()
    assert found["payoff"] == found["sample_payoff"]
    assert np.isnan(
        jax.jit(lambda a: clip(a, Bounds(-1.0, 1.0)).sum(0))(jnp.full((999, 64), np.nan))
    ).all()


def test_profit_and_loss_is_money_alone():
    holding = {"initial_broker_inventory": 3, "flow_volatility": 0, "signal_volatility": 0}
    game = holding | {"price_volatility": 0, "impact": 0, "broker_running_penalty": 2}
    found = scored({"game": game, "agent.rule": "no_hedge"})

    assert (found["pnl_mean"], found["sample_payoff"]) == pytest.approx((0, -(2 + 1) * 3**2))


# Powers of time, size and price in each parameter's unit.
UNITS = {
    "horizon": (1, 0, 0),
    **dict.fromkeys(["execution_cost", "informed_fee", "uninformed_fee"], (1, -1, 1)),
    **dict.fromkeys(["impact", "broker_terminal_penalty", "informed_terminal_penalty"], (0, -1, 1)),
    **dict.fromkeys(["resilience", "signal_reversion", "flow_reversion"], (-1, 0, 0)),
    "broker_running_penalty": (-1, -1, 1),
    "signal_volatility": (-1.5, 0, 1),
    "flow_volatility": (-1.5, 1, 0),
    "price_volatility": (-0.5, 0, 1),
    "initial_broker_inventory": (0, 1, 0),
    "action_limit": (-1, 1, 0),
}
BASE = {"resilience": 2, "broker_running_penalty": 0.01, "initial_broker_inventory": 1}


def in_units(units, level=100):
    game = load_config(None, [{"game": BASE}]).game
    scaled = {key: getattr(game, key) * np.prod(np.power(units, UNITS[key])) for key in UNITS}
    return {"game": scaled | {"initial_price": level * units[2]}}


@settings(max_examples=10)
@given(st.tuples(*[st.floats(-7, 6).map(lambda power: 10**power)] * 3), st.floats(0, 1e7))
@pytest.mark.parametrize("name", ["hedge", "kalman"])
def test_a_controllers_results_depend_on_no_unit_or_price_level(name, units, level):
    (time, size, price), controller = units, {"agent.name": name}
    found, usual = (
        scored(controller, in_units(units, level)),
        scored(controller, in_units([1.0] * 3)),
    )

    for measure in ("payoff", "lq_loss", "pnl_std"):
        assert found[measure] / (size * price) == pytest.approx(usual[measure], rel=5e-3)
    gaps = [prepared(load_config(None, [in_units(u)]).game).usual_gap for u in (units, [1.0] * 3)]
    assert gaps[0] * time / size == pytest.approx(gaps[1])


def test_tiny_prices_are_solved():
    game = {"steps": 200, "execution_cost": 1.2e-13, "signal_volatility": 1e-7}
    game |= dict.fromkeys(["informed_fee", "uninformed_fee", "impact"], 1e-13)
    game |= dict.fromkeys(["broker_terminal_penalty", "informed_terminal_penalty"], 1e-10)

    value = brokerjax.solve({"game": game | {"flow_volatility": 1e5}})["value"]
    assert value == pytest.approx(1.30276e-5, rel=1e-5)


def test_learning_and_its_diagnosis_depend_on_no_unit_or_price_level(tmp_path):
    short = {"training.transitions": 8000, "agent.advantage_scaling": "standardise", "seeds": 1}
    short["agent.network"] = {"midprice": True, "fills": True}
    found = []
    for units, level in [((1.0, 1.0, 1.0), 100), ((23_400, 1e-3, 1e-7), 1e7)]:
        out = tmp_path / str(level)
        loss = brokerjax.train(SMALL, short, in_units(units, level), out=out)["summary"]["lq_loss"]
        ranking = brokerjax.diagnose(out, states=40)["ranking"]["centred"]
        found.append([loss["mean"] / units[1] / units[2], ranking["accuracy"], ranking["pearson"]])

    assert found[1] == pytest.approx(found[0], rel=0.01)


def test_a_log_keeps_small_moves_of_a_high_price(tmp_path):
    market = ["game.steps=500", "game.initial_price=1e5", "game.price_volatility=0.01"]
    brokerjax.collect(None, *market, "collect.episodes=20", out=tmp_path / "log.parquet")

    found = brokerjax.calibrate(tmp_path / "log.parquet")["game"]
    assert found["price_volatility"] == pytest.approx(0.01, rel=0.05)


def test_a_loaded_policy_survives_pickling(trained):
    policy, seen = brokerjax.load_policy(trained), [[0.5, 0.02, 3, 0, 0, 0, 0]]
    copy = pickle.loads(pickle.dumps(policy))

    for method in ("act", "value"):
        first, second = (getattr(p, method)(p.initial_carry(1), seen) for p in (policy, copy))
        assert jax.tree.leaves(first) == jax.tree.leaves(second)


@pytest.mark.parametrize(("gain", "chosen"), [(0.01, 0), (0.5, 1), (-0.5, 0)])
def test_an_earlier_policy_is_saved_only_if_it_is_clearly_better(gain, chosen):
    last, noise = 100 * np.sin(np.arange(100)), np.tile([1.0, -1], 50)

    assert choose({0: last, 1: last + noise + gain}) == chosen
    assert choose({0: last * np.nan, 1: last}) == 1
