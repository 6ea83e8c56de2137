"""The one learner that `brokerjax train game.name=ANY` runs."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import brokerjax
from brokerjax.agents.twins import lasting
from brokerjax.config.building import flat_keys, trainable
from brokerjax.config.names import GAMES
from brokerjax.config.suited import suited_keys
from brokerjax.networks.encoder import Features
from brokerjax.store.configs import load_config, read_keys


@given(
    steps=st.integers(1, 100_000),
    budget=st.none() | st.integers(400_000, 10**10),
    name=st.sampled_from(["ppo", "apg"]),
)
def test_any_length_and_budget_can_be_trained_and_stored(steps, budget, name):
    keys = {"game.name": "curves:Band", "game.steps": steps, "agent.name": name}
    config = trainable(load_config(keys | ({"training.transitions": budget} if budget else {})))

    assert config.updates >= (1 if budget else 200)
    assert load_config(flat_keys(config)) == config


def test_batches_follow_the_keys_that_are_set():
    def agent(*keys):
        return load_config(None, ["game.name=execution", *keys]).agent

    assert agent().paths == 14  # 16M transitions in 600 updates of 1,000 mirrored steps
    assert agent("training.steps=100", "agent.mirror=false").paths == 266
    assert agent("agent.paths=2").learning_rate == 1e-3
    assert agent("agent.paths=2", "agent.learning_rate=0.5").learning_rate == 0.5
    assert agent("agent.sequence_steps=250").minibatches == 4
    assert agent("agent.decisions=20").minibatches == 10


def test_a_run_keeps_the_form_of_the_networks_that_it_starts_from(trained):
    source = load_config(trained / "config.json").agent
    longer = {"game.steps": 50, "training.transitions": 10**7}

    assert load_config(longer).agent.network != source.network
    assert load_config(longer, [{"training.start_from": trained}]).agent.network == source.network


@pytest.mark.parametrize("preset", ["quadratic", "paper-ffnn", "paper-lstm", "apg"])
def test_a_fixed_preset_leaves_nothing_to_suit(preset):
    left = suited_keys(load_config(preset), read_keys(preset), {})

    assert not left


def test_lasting_noise_is_standard_and_as_correlated_as_its_spectrum_says():
    white = jax.random.normal(jax.random.key(0), (4, 100_000, 1))
    pink = np.asarray(lasting(white, 1.0))

    np.testing.assert_allclose(lasting(white, 0.0), white, atol=1e-5)
    np.testing.assert_allclose(pink.std(1), 1, atol=0.01)
    # The powers are 1, 1, ½ and 1, so neighbours' correlation is (1 − ½) / 3½.
    assert np.mean(pink[0] * pink[1]) == pytest.approx(1 / 7, abs=0.01)


def test_compressing_changes_only_what_is_beyond_the_limit():
    state = jnp.array([-8 * np.e, -8, -3, 0, 7.9, 8 * np.e**2])

    np.testing.assert_allclose(
        Features(state, state, state).compressed(8).state, [-16, -8, -3, 0, 7.9, 24], rtol=1e-6
    )


def share_lost(out, *keys):
    """The worst seed's regret, as a share of the best simple rule's."""
    few = {"evaluation": {"paths": 256, "selection_paths": 32}, "training.validations": 1}
    metrics = brokerjax.train(None, few, "seeds=2", *keys, out=out)
    rules = [rule["regret"] for rule in metrics["baselines"].values()]
    return max(run["test"]["regret"] for run in metrics["runs"]) / min(rules)


BRIEF = {
    "broker": ["game.steps=100"],
    "execution": ["game.steps=100"],
    "portfolio": ["game.steps=100"],
    "market_making": ["game.steps=100", "game.arrival_rate=40", "game.running_penalty=0.3"],
    "option_hedging": [],
}


@pytest.mark.slow
@pytest.mark.parametrize("game", GAMES)
def test_it_learns_every_built_in_game(tmp_path, game):
    keys = [f"game.name={game}", "training.transitions=4e6", *BRIEF[game]]

    assert share_lost(tmp_path, *keys) < 0.05


@pytest.mark.slow
def test_it_does_not_get_lost_where_step_ignores_the_action(tmp_path):
    keys = ["game.name=curves:Warehouse", "training.transitions=4e6", "seeds=4"]

    assert share_lost(tmp_path, *keys) < 0.03


@pytest.mark.slow
def test_it_learns_a_game_of_one_step_far_from_its_typical_action(tmp_path):
    keys = ["game.name=curves:Newsvendor", "evaluation.answer=none", "training.transitions=1e6"]
    brokerjax.train(None, *keys, "seeds=1", out=tmp_path)
    policy = brokerjax.load_policy(tmp_path)
    _, order = policy.act(policy.initial_carry(1), [[0.0, 1.0, 0.0]])

    assert order[0] == pytest.approx(100 + 20 * 0.4307, abs=3)  # demand's quantile at ⅔


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ppo", "apg"])
def test_it_stands_still_inside_a_band(tmp_path, name):
    keys = ["game.name=curves:Band", f"agent.name={name}", "training.transitions=4e6"]
    lost, policy = share_lost(tmp_path, *keys), brokerjax.load_policy(tmp_path)
    seen = [[0.5, 0.01, 0.0, signal] for signal in (-0.8, 0.0, 0.8)]

    assert lost < 0.05
    assert np.sign(policy.act(policy.initial_carry(3), seen)[1]).tolist() == [-1, 0, 1]
