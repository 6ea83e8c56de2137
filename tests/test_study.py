"""What the published study needs beyond PPO: memory, hidden state, shaping, base rules, claims."""

from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import SMALL, best_gains, follow, problem_of, read_json, simple_gains, write_yaml

import brokerjax
from brokerjax.agents.base import Progress
from brokerjax.agents.minibatches import deal_steps, gradients_on
from brokerjax.broker.game import Broker
from brokerjax.evaluation.paths import Paths, score_paths
from brokerjax.evaluation.samples import Sample
from brokerjax.game.observation import observe
from brokerjax.pytrees import take
from brokerjax.rollout.episodes import play
from brokerjax.rollout.randomness import draw_shocks
from brokerjax.rollout.simulator import Simulator
from brokerjax.runs.assembly import policy_template, task_of
from brokerjax.runs.games import prepared
from brokerjax.store.configs import load_config
from brokerjax.sweeps.claims import verdict
from brokerjax.sweeps.file import Claim

KEY = jax.random.key(0)
GRID = {"game.steps": 50, "agent.minibatches": 2}


def with_random_weights(agent):
    """Output layers start at zero, which would hide what the layers below them do."""
    state = jax.jit(agent.init)(KEY)
    random = np.random.default_rng(0)
    weights = jax.tree.map(
        lambda leaf: np.float32(random.normal(0, 0.05, leaf.shape)), state.learner.weights
    )
    return state._replace(learner=state.learner._replace(weights=weights))


@pytest.fixture(scope="module")
def recurrent():
    run = task_of(
        load_config("paper-lstm-partial", [GRID, "agent.sequence_steps=5", "agent.network.lstm=32"])
    )
    return run, with_random_weights(run.agent)


def test_memory_is_the_same_in_the_rollout_and_the_update(recurrent):
    run, state = recurrent
    still = run.agent.replace(settings=run.agent.settings.model_copy(update={"learning_rate": 0.0}))

    def update(state):
        return still.update(state, Simulator(run.problem.dynamics), KEY, Progress(0, 1))[1].metrics

    assert jax.jit(update)(state)["kl"] == pytest.approx(0, abs=1e-7)


def test_memory_starts_empty_and_changes_what_actor_and_critic_say(recurrent):
    run, state = recurrent
    policy = run.agent.policy(state)
    episodes = jax.jit(play)(run.problem.dynamics, policy, draw_shocks(KEY, jnp.arange(3), 50, 3))
    empty, later, seen = (
        policy.initial_carry(3),
        take(episodes.carries, 20),
        episodes.observations[20],
    )

    chex.assert_trees_all_equal(take(episodes.carries, 0), empty)
    assert (policy.act(later, seen)[1] != policy.act(empty, seen)[1]).all()
    assert (policy.value(later, seen) != policy.value(empty, seen)).all()


@pytest.mark.parametrize(
    "preset",
    ["partial", "lstm", "paper-ffnn-partial", "paper-lstm-partial", "certainty-equivalent"],
)
def test_hidden_state_cannot_reach_a_partially_informed_policy(preset):
    config = load_config(preset)
    dynamics = problem_of(config.game).dynamics
    state = dynamics.start(jnp.zeros((3, 2)))
    poisoned = state._replace(x=state.x.at[jnp.array([1, 3])].set(jnp.nan))

    def sees_poison(names):
        return bool(jnp.isnan(observe(names, dynamics, 7, poisoned)).any())

    assert not sees_poison(policy_template(config).observation_names)
    assert sees_poison(policy_template(load_config()).observation_names)


def test_a_shock_to_the_signal_moves_no_action_until_the_informed_trader_has_acted_on_it():
    run = task_of(load_config("partial", [GRID, "training.steps=null"]))
    policy = run.agent.policy(with_random_weights(run.agent))
    shocks = jnp.tile(draw_shocks(KEY, jnp.arange(1), 50, 3), 2).at[10, 0, 1].add(3)

    episodes = jax.jit(play)(run.problem.dynamics, policy, shocks)

    def first_difference(values):
        return int(np.argmax(values[:, 0] != values[:, 1]))

    assert first_difference(episodes.states.x[:, 3]) == 11
    assert first_difference(episodes.proposed_actions[..., 0]) == 12


def test_the_filter_misses_only_the_latest_shock():
    run = task_of(load_config("certainty-equivalent", ["game.action_limit=null"]))
    scores = jax.jit(lambda: score_paths(run.problem, run.agent.rule, Paths(KEY, 64, 64)))()
    found, reference = Sample(scores).summary(), run.problem.answer

    assert found["signal_rmse"] == pytest.approx(np.sqrt(1 / 5000), rel=0.03)
    expected = reference.curvature[:, 0, 0] @ reference.rule[:, 0, 3] ** 2 / 5000
    assert found["lq_loss"] == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("form", ["terminal", "running"])
def test_shaping_takes_the_same_amount_from_every_policy_on_every_path(form):
    p = Broker(steps=50, initial_broker_inventory=1)
    (dynamics, answer), potential = problem_of(p), prepared(p).training_values(form)
    at_start = answer.value + (form == "running") * p.broker_terminal_penalty

    with jax.enable_x64(True):
        shocks = draw_shocks(KEY, jnp.arange(4), 50, 3)
        for gains in [best_gains(p), *simple_gains(p).values()]:
            episodes = jax.jit(play)(dynamics, follow(p, gains), shocks)
            plain, shaped = episodes.rewards(form), episodes.rewards(form, potential)
            np.testing.assert_allclose(plain.sum(0) - shaped.sum(0), at_start, atol=1e-9)
            assert np.abs(plain - shaped)[1:].mean() > 1e-3


def test_a_residual_is_never_told_the_new_cost_and_waits_out_its_warm_up():
    def residual(cost):
        changes = {"game.execution_cost": cost, "agent.critic_warmup_updates": 1}
        return task_of(load_config("paper-residual", [GRID, changes]))

    run = residual(0.0006)
    chex.assert_trees_all_equal(run.agent, residual(0.0018).agent)

    state = jax.jit(run.agent.init)(KEY)
    update = jax.jit(
        lambda n: run.agent.update(state, Simulator(run.problem.dynamics), KEY, Progress(n, 9))
    )

    def moved(n, name):
        before, after = (
            jax.tree.leaves(getattr(s.learner.weights, name)) for s in (state, update(n)[0])
        )
        return any((a != b).any() for a, b in zip(before, after, strict=True))

    assert (moved(0, "critic"), moved(0, "actor"), moved(1, "actor")) == (True, False, True)


NO_LIMIT = {key: SMALL[key] for key in SMALL if not key.startswith(("agent", "training"))} | {
    "game.action_limit": None
}


def test_a_residual_closes_the_gap_and_carries_its_base_when_saved(tmp_path):
    changes = {"game.execution_cost": 0.0018, "agent.base_execution_cost": 0.0012}
    metrics = brokerjax.train(SMALL, NO_LIMIT, changes, out=tmp_path)
    test = metrics["runs"][0]["test"]

    assert metrics["uses_reference"] is True
    assert metrics["summary"]["gap_closed"]["mean"] > 0.7
    assert test["gap_closed"] == pytest.approx(1 - test["lq_loss"] / test["frozen_lq_loss"])
    assert test["frozen_lq_loss"] == pytest.approx(0.042, rel=0.25)
    assert brokerjax.evaluate(tmp_path)["runs"][0]["test"] == test


def test_a_campaign_ends_in_verdicts(tmp_path):
    variants = {
        "exact": {"extends": "recalibrate"},
        "noisy": {"extends": "recalibrate", "agent.fill_noise": 0.02},
        "filter": {"extends": "certainty-equivalent", "seeds": 1},
        "fit": {"agent.name": "supervised", "agent.minibatches": 5, "training.transitions": 2e5},
    }
    claims = [
        {"point": "exact", "measure": "curve.estimated_cost", "above": 5.99e-4, "below": 6.01e-4},
        {"point": "exact", "measure": "lq_loss", "below": 1e-6},
        {"point": "noisy", "measure": "frozen_lq_loss", "over": "exact", "above": 2},
        {"point": "filter", "measure": "signal_rmse", "below": 0.1},
        {"point": "fit", "measure": "held_out_rmse", "below": 3},
    ]
    content = {
        "set": NO_LIMIT | {"training.transitions": 200},
        "variants": variants,
        "claims": [claim | {"title": "a claim"} for claim in claims],
    }
    file, out = write_yaml(tmp_path / "campaign.yaml", content), tmp_path / "out"

    def verdicts(only):
        brokerjax.sweep(file, out=out, only=only)
        return [claim["holds"] for claim in read_json(out / "claims.json")["claims"]]

    assert verdicts(["exact"]) == ["yes", "yes", "pending", "pending", "pending"]
    assert verdicts([]) == ["yes", "yes", "no", "no", "yes"]
    noisy, controller = (read_json(out / n / "metrics.json") for n in ("001-noisy", "002-filter"))
    assert 1e-6 < noisy["summary"]["lq_loss"]["mean"] < 0.02
    assert controller["runs"][0]["transitions"] == 0
    policy = brokerjax.load_policy(out / "002-filter")
    assert policy.act(policy.initial_carry(1), [[0, 0.02, 1, 0, 0, 0]])[1] == pytest.approx(
        -1, 0.03
    )


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ({"above": 0}, "yes"),
        ({"above": 1.5}, "unclear"),
        ({"below": 1}, "no"),
        ({"above": 0, "below": 3}, "yes"),
        ({"covers": 1.5}, "yes"),
        ({"covers": 0}, "no"),
    ],
)
def test_a_verdict_needs_the_whole_interval(test, expected):
    claim = Claim(title="", point="", measure="", **test)

    assert verdict(claim, 1, 2) == expected
    assert verdict(claim, np.nan, np.nan) == "unclear"


def test_the_presets_take_batches_as_near_to_stable_baselines_as_an_episode_allows():
    for preset, size in [("paper-ffnn", 64), ("paper-lstm", 125), ("paper-supervised-ffnn", 64)]:
        agent = load_config(preset).agent
        dealt = np.asarray(deal_steps(KEY, agent.passes, 5000))

        assert dealt[0].size * agent.paths == size
        assert np.bincount(dealt.ravel())[:5000].tolist() == [10] * 5000


def test_orthogonal_layers_have_stable_baselines_gains():
    agent = task_of(load_config("paper-ffnn")).agent
    weights = jax.jit(agent.init)(KEY).learner.weights

    for network, last in [("actor", 0.01), ("critic", 1)]:
        layers = getattr(weights, network)["params"]["mlp"].values()
        for layer, gain in zip(layers, [2**0.5, 2**0.5, last], strict=True):
            np.testing.assert_allclose(np.linalg.svdvals(layer["kernel"]), gain, rtol=1e-4)


def test_raw_inputs_are_the_markets_own_numbers():
    policy = task_of(
        load_config("paper-ffnn", ["agent.network.scale_inputs=false"])
    ).agent.untrained
    _, features = policy.encode(None, jnp.array([[0.5, 2e-4, 1, 2, 3, 4, 5, 6]]))

    assert sorted(features.state[0].tolist()) == [1, 2, 3, 4, 5, 100 + 6]


def test_advantages_standardised_by_minibatch_ignore_its_level_and_spread():
    run = task_of(load_config("paper-ffnn", [GRID]))
    agent, (learner, log_std) = run.agent, with_random_weights(run.agent)

    @jax.jit
    def gradient(level, spread):
        batch, _ = agent.collect(
            learner.weights, Progress(0, 1), Simulator(run.problem.dynamics), KEY, KEY
        )
        batch = batch._replace(advantages=level + spread * batch.advantages)
        loss = partial(agent.loss, log_std)
        return gradients_on(jnp.arange(40, 55)[None], loss, learner.weights, batch)[0].actor

    chex.assert_trees_all_close(gradient(0.0, 1.0), gradient(3.0, 5.0), atol=1e-5)
    assert np.abs(jax.tree.leaves(gradient(0.0, 1.0))[-1]).max() > 1e-3


@pytest.mark.slow
def test_quick_earns_99_percent_of_the_optimum(tmp_path):
    metrics = brokerjax.train("quick", "seeds=[7]", out=tmp_path)

    assert metrics["runs"][0]["test"]["ci95"]["payoff"][0] > 0.99 * 0.1217
