"""An answer key is of the game that is played, or it is withheld."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sellers import DearEarly, Flawed, Seller
from support import exact_judge, prepared, read_json, seller, write_yaml

import brokerjax
from brokerjax.evaluation.samples import Sample
from brokerjax.exact.answers import LinearAnswer
from brokerjax.game.dynamics import clock
from brokerjax.pytrees import take
from brokerjax.rollout.randomness import Stream
from brokerjax.runs.hardware import Hardware
from brokerjax.runs.records import tested_rules as rules_of
from brokerjax.runs.scoring import rule_scores, score_all
from brokerjax.store.configs import load_config


def scored(game, rule, paths=2000):
    config = load_config({"evaluation.paths": paths}).model_copy(update={"game": game})
    return score_all([(exact_judge(game), rule)], Stream.TEST, config, Hardware.for_config(config))[
        0
    ]


def test_step_n_is_at_the_decimal_that_a_user_would_write():
    assert clock(Seller(steps=100))[[30, 70, 100]].tolist() == [0.3, 0.7, 1.0]
    assert clock(Seller(steps=3, horizon=0.3)).tolist() == [0, 0.1, 0.2, 0.3]


@pytest.mark.parametrize("until", [0.3, 0.7])
def test_a_threshold_on_a_step_gives_the_game_with_it_just_before(until):
    on, before, after = (DearEarly(steps=100, until=until + d) for d in (0, -0.005, 0.005))

    assert prepared(on).value == prepared(before).value != prepared(after).value


@settings(max_examples=25)
@given(st.integers(1, 99), st.integers(0, 2), st.sampled_from([0.7, 1.0, 3.0]))
def test_solver_and_simulator_agree_wherever_a_threshold_in_time_lies(step, form, horizon):
    game = DearEarly(steps=100, horizon=horizon, until=round(step * horizon / 100, 6), form=form)
    ready, still = prepared(game), np.zeros((1, 1), "f4")
    dynamics = ready.problem.dynamics
    _, outcome = jax.jit(type(dynamics).step)(
        dynamics, step, None, dynamics.start(still), still + 1, still
    )
    is_dear = outcome.reward[0] < -0.01 * game.dt
    plainly = game.model_copy(update={"until": game.until + game.dt * (0.5 if is_dear else -0.5)})

    assert ready.value == pytest.approx(prepared(plainly).value, rel=1e-9)


@settings(max_examples=30)
@given(
    flaw=st.integers(0, 2),
    variable=st.integers(0, 2),
    share=st.floats(0, 1),
    width=st.floats(0.02, 0.5),
    size=st.sampled_from([-1.0, 1e-3, 1.0]),
)
def test_a_flaw_where_paths_go_is_never_solved_as_linear_quadratic(
    flaw, variable, share, width, size
):
    place = [10 * share, share - 0.5, 0.2 * share - 0.1][variable]
    keys = {"flaw": flaw, "variable": variable, "place": place, "width": width}

    assert prepared(Flawed(**keys, size=size)).answer is None
    assert isinstance(prepared(Flawed(**keys, size=0)).answer, LinearAnswer)


def test_a_bonus_for_ending_near_a_target_is_named_even_on_a_fine_grid():
    game = Flawed(steps=1000, flaw=1, variable=2)

    assert prepared(game).solution.reason == "`final_reward` is not quadratic"


@settings(max_examples=20)
@given(st.integers(0, 2), st.floats(-0.2, 0.2), st.floats(0.3, 1), st.sampled_from([-2.0, 2.0]))
def test_the_paths_contradict_the_key_of_a_game_without_the_flaw(flaw, place, width, size):
    clean = prepared(Flawed(flaw=flaw, variable=1, size=0))
    truth = scored(clean.game, clean.rules["reference"])
    flawed = Flawed(flaw=flaw, variable=1, place=place, width=width, size=size)
    payoffs = scored(flawed, clean.rules["reference"])["payoff"]

    assert Sample(truth, clean.value).contradiction("it") is None
    assert "chance" in Sample(truth | {"payoff": payoffs}, clean.value).contradiction("it")


@pytest.mark.parametrize("name", ["broker", "execution", "portfolio", "market_making"])
def test_no_sample_of_a_built_in_game_cries_wolf(name):
    config = load_config({"game": {"name": name, "steps": 280}, "evaluation.paths": 4096})
    for scores in rule_scores(
        exact_judge(config.game), config, Hardware.for_config(config)
    ).values():
        for paths in (2, 16, 64, 256, 4096):
            for first in range(0, min(4096, 200 * paths), paths):
                sample = Sample(
                    take(scores, slice(first, first + paths)), prepared(config.game).value
                )
                assert sample.contradiction("it") is None


def test_a_contradicted_key_leaves_every_result(tmp_path):
    claims = [{"title": "Close", "point": "default", "measure": "regret", "below": 100}]
    file = write_yaml(tmp_path / "sweep.yaml", {"set": seller("WrongKey"), "claims": claims})
    (row,) = brokerjax.sweep(file, out=tmp_path / "out")
    folder = tmp_path / "out" / row["point"]
    metrics, again = (
        read_json(folder / "metrics.json"),
        brokerjax.evaluate(folder, "evaluation.paths=4"),
    )

    assert (row["status"], row["regret"]) == ("done", None)
    assert "No regret is reported" in row["warning"]
    for found in (metrics, again):
        assert "chance does not explain" in found["answer_withheld"]
        assert found["reference"]["value"] is found["summary"]["regret"]["mean"] is None
        for test in (found["reference"], found["baselines"]["idle"], found["runs"][0]["test"]):
            assert (test["regret"], test["payoff"]) == (None, test["sample_payoff"])
        gain = found["summary"]["payoff"]["mean"] - found["baselines"]["idle"]["payoff"]
        assert found["payoff_over"]["idle"]["mean"] == pytest.approx(gain)
    assert read_json(tmp_path / "out" / "claims.json")["claims"][0]["holds"] == "unclear"
    assert '"validation_regret": null' in (folder / "progress.jsonl").read_text().splitlines()[0]
    assert brokerjax.compare(folder, "idle")["difference"]["regret"]["mean"] is None
    assert "Where the loss arises" not in brokerjax.report(folder).read_text()


@pytest.mark.parametrize(
    ("game", "wanted", "steps"),
    [
        ({"name": "sellers:InLots", "steps": 100}, 200, 100),
        ({"name": "sellers:InLots", "steps": 100}, 50, 100),
        ({"name": "execution", "steps": 100}, 200, 100),
        ({"name": "execution", "steps": 100}, 50, 50),
    ],
)
def test_only_a_game_of_rates_trains_on_another_grid_and_never_a_finer(game, wanted, steps):
    keys = {"game": game, "training.steps": wanted}

    assert load_config(keys).training_game.steps == steps
    assert load_config(keys, ["training.force_steps=true"]).training_game.steps == wanted


def test_only_an_action_beyond_its_bound_is_clipped():
    config = load_config(seller("NeverBuys"))
    rules = rules_of(exact_judge(config.game), config, Hardware.for_config(config))

    assert [rules[name].estimates["clipped_share"].value for name in ("idle", "buy")] == [0, 0.5]


class Peeking:
    observation_names = ("held", "signal")

    def initial_carry(self, paths):
        return None

    def act(self, carry, observation):
        return carry, observation[:, 1] - 10


def test_an_audit_records_that_a_policy_saw_what_the_game_hides():
    assert brokerjax.audit(Peeking(), "game.name=sellers:Secretive")["sees_hidden"] == ["signal"]
    assert brokerjax.audit(Peeking(), "game.name=sellers:Seller")["sees_hidden"] == []
