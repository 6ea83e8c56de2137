"""Markets with no answer key: their pieces, their controllers, and what is reported there."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import SMALL, problem_of, reference_policy, value_of

import brokerjax
from brokerjax.broker.game import NEUTRAL, Broker
from brokerjax.evaluation.paths import Paths, score_paths
from brokerjax.rollout.episodes import play
from brokerjax.rollout.randomness import game_shocks
from brokerjax.runs.assembly import task_of
from brokerjax.store.configs import load_config

KEY = jax.random.key(0)


@jax.jit(static_argnums=2)
def _play(game, policy, paths):
    return play(game, policy, game_shocks(game, KEY, jnp.arange(paths)))


def episodes(paths=2000, **changes):
    p = Broker(steps=50, **changes)
    with jax.enable_x64(True):
        return jax.device_get(_play(problem_of(p).dynamics, reference_policy(p), paths))


def test_every_piece_at_its_neutral_setting_is_the_base_game():
    base, neutral = episodes(), episodes(**NEUTRAL)

    assert value_of(Broker(steps=50, **NEUTRAL)) == value_of(Broker(steps=50))
    np.testing.assert_allclose(neutral.states.x, base.states.x, rtol=0, atol=1e-12)
    np.testing.assert_allclose(neutral.outcomes.reward, base.outcomes.reward, rtol=0, atol=1e-12)


def test_costs_compose_and_the_wealth_identity_still_holds():
    played = episodes(**NEUTRAL | {"half_spread": 0.05, "cost_exponent": 0.5})
    speed, memory, end = played.outcomes.action[..., 0], played.states.memory, played.final_state
    fills = np.vstack([memory["last_fill_change"][1:], end.memory["last_fill_change"]])
    premium, midprice = fills - memory["price_change"], 100 + memory["price_change"]

    expected = np.sign(speed) * (0.05 + 1.2e-3 * np.sqrt(30 * np.abs(speed)))
    np.testing.assert_allclose(premium, expected, atol=1e-12)
    earned = played.outcomes.profit.sum(0)
    clients = np.array([played.outcomes.details["informed_flow"], played.states.x[:, 4]])
    cash = ((clients * (midprice + 1e-3 * clients)).sum(0) - speed * (100 + fills)).sum(0) / 50
    wealth = cash + end.x[0] * (100 + end.memory["price_change"])
    np.testing.assert_allclose(wealth, earned, atol=1e-9)


def test_regimes_are_equally_likely_and_switch_at_their_rate():
    states = episodes(**NEUTRAL | {"regime_ratio": 2, "regime_switching": 5}).states
    ratio = states.memory["last_premium"][2:] / (1.2e-3 * states.memory["last_action"][2:])

    assert np.unique(ratio.round(9)).tolist() == [0.5, 2]
    assert np.mean(ratio[0] > 1) == pytest.approx(0.5, abs=0.04)
    regime = np.log2(ratio)
    assert np.mean(regime[5:] * regime[:-5]) == pytest.approx(np.exp(-2 * 5 * 0.1), abs=0.02)


def test_the_clients_rule_is_drawn_once_an_episode_and_his_noise_every_step():
    def surprise(**changes):
        played = episodes(**NEUTRAL | changes, impact=0)
        nominal = problem_of(Broker(steps=50, impact=0)).dynamics.table
        orders = np.einsum("ni,nip->np", nominal, played.states.x)
        return played.outcomes.details["informed_flow"] - orders, nominal[:, 3:4] * played.states.x[
            :, 3
        ]

    extra, on_signal = surprise(client_spread=0.3)
    strength = np.log1p(extra[1:] / on_signal[1:])
    np.testing.assert_allclose(strength.std(0), 0, atol=1e-6)
    assert strength[0].std() == pytest.approx(0.3, rel=0.05)
    assert surprise(client_noise=4)[0].std(0).mean() == pytest.approx(4, rel=0.05)


def controller(*changes):
    run = task_of(load_config(None, ["game.steps=200", "evaluation.answer=none", *changes]))
    scores = jax.jit(lambda: score_paths(run.problem, run.agent.rule, Paths(KEY, 500, 500)))()
    return jax.tree.map(np.mean, scores)


def test_the_kalman_filter_is_exact_without_noise_and_better_with_it():
    kalman, naive = (f"agent.name={name}" for name in ("kalman", "certainty_equivalent"))
    noisy = controller(kalman, "game.client_noise=20")
    summed = controller(kalman, "agent.information=summed")

    assert controller(kalman)["squared_signal_error"] == pytest.approx(1 / 200, rel=0.05)
    assert noisy["payoff"] > controller(naive, "game.client_noise=20")["payoff"] + 0.01
    # The signal's own variance is about 0.09.
    assert 1 / 200 < noisy["squared_signal_error"] < 0.03
    assert 1 / 200 < summed["squared_signal_error"] < 0.07


def test_reading_the_regime_off_the_last_fill_pays():
    market = ["game.regime_ratio=2", "game.regime_switching=1"]
    switching, fixed = (controller(f"agent.name={n}", *market) for n in ("switching", "hedge"))

    assert switching["payoff"] > fixed["payoff"] + 0.05


@pytest.mark.slow
def test_the_manuals_own_piece_trains_and_no_lq_loss_is_reported(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[1] / "docs" / "markets.md").read_text()
    (tmp_path / "my_market.py").write_text(re.search(r"```python\n(.*?)```", manual, re.S)[1])
    monkeypatch.chdir(tmp_path)
    market = {"game.pieces": ["my_market:Crowding"], "agent.network.fills": True}
    metrics = brokerjax.train(SMALL, market, out="run")
    summary, reference = metrics["summary"], metrics["reference"]

    assert metrics["status"] == "done"
    assert summary["lq_loss"]["mean"] is summary["action_rmse"]["mean"] is None
    assert reference["value"] is metrics["runs"][0]["exploration_cost"] is None
    assert summary["payoff"]["mean"] > reference["payoff"]
    judging = {key: SMALL[key] for key in SMALL if not key.startswith("agent")}
    rule = {"game.pieces": market["game.pieces"], "agent.name": "hedge", "seeds": 1}
    brokerjax.train(judging, rule, out="rule")
    gain = brokerjax.compare("run", "rule")["difference"]["payoff"]
    assert gain["ci95_over_seeds"] == pytest.approx(
        np.array(summary["payoff"]["ci95_over_seeds"]) - reference["payoff"]
    )
    assert gain["ci95_over_paths"][0] > 0
    assert "no answer key" in brokerjax.report("run").read_text()
    with pytest.raises(brokerjax.InputError, match="no closed form"):
        brokerjax.solve(SMALL, market)
    with pytest.raises(brokerjax.InputError, match="Cannot load my_market:Crowd"):
        brokerjax.train(SMALL, {"game.pieces": ["my_market:Crowd"]}, out="other")
