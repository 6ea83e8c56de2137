from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct
from scipy.stats import norm
from support import SMALL

import brokerjax
from brokerjax.agents.advantages import temporal_differences
from brokerjax.agents.base import Progress
from brokerjax.agents.minibatches import deal_steps
from brokerjax.agents.ppo import clipped_objective
from brokerjax.agents.settings.common import Passes
from brokerjax.agents.twins import exploration_noise
from brokerjax.compute.algebra import discounted_sums
from brokerjax.networks.dead_zone import Censored
from brokerjax.rollout.simulator import Experience, Simulator, Trades
from brokerjax.runs.assembly import task_of
from brokerjax.store.configs import load_config
from brokerjax.training.loop import Schedule, advance, start

KEY = jax.random.key(0)


def task(preset="default", **changes):
    return task_of(load_config(preset, [SMALL, changes]))


class ValueIsObservation(struct.PyTreeNode):
    def value(self, carry, observation):
        return observation[..., 0]


def test_gae_worked_on_paper_stops_at_the_horizon():
    values, rewards = jnp.array([4.0, 2, 6]), jnp.array([1.0, 3, 5])
    experience = Experience(values[:, None, None], (), None, rewards[:, None], None)

    _, errors = temporal_differences(ValueIsObservation(), experience, discount=0.5)
    np.testing.assert_allclose(errors[:, 0], [1 + 1 - 4, 3 + 3 - 2, 5 - 6])
    np.testing.assert_allclose(discounted_sums(errors, 0.25)[:, 0], [-1.0625, 3.75, -1])

    mirrored = experience._replace(mirrored_observations=jnp.array([6.0, 2, 99])[:, None, None])
    _, errors = temporal_differences(ValueIsObservation(), mirrored, discount=0.5)
    np.testing.assert_allclose(errors[:, 0], [1 + 2 - 4, 3 + 2 - 2, 5 - 6])


def test_the_clipped_objective_is_pessimistic():
    ratio, advantage = jnp.array([1.5, 1.5, 0.5, 0.5]), jnp.array([2.0, -2, 2, -2])
    np.testing.assert_allclose(clipped_objective(ratio, advantage, 0.2), [2.4, -3, 1, -1.6])


@pytest.mark.parametrize(("steps", "hands", "length"), [(40, 4, 1), (37, 5, 1), (50, 3, 4)])
def test_each_epoch_uses_every_step_once(steps, hands, length):
    dealt = np.asarray(deal_steps(KEY, Passes(2, hands, length), steps))

    for epoch in dealt.reshape(2, -1):
        assert sorted(epoch[epoch < steps]) == list(range(steps))
    assert (np.diff(dealt, axis=1) == 1).all()
    assert (dealt[:hands] != dealt[hands:]).any()


def explore(run, key=KEY):
    policy = run.agent.policy(run.agent.init(KEY))
    noise = exploration_noise(run.agent.settings, key, 50, 1)
    simulator = Simulator(run.problem.dynamics)
    return policy, noise, *simulator.explore(policy, noise, key, paired=True, mirror=True)


def test_twins_share_the_market_and_oppose_the_noise():
    _, _, experience, trades = jax.jit(explore)(task())
    signal = np.asarray(trades.x[1:, 3])

    np.testing.assert_array_equal(trades.x[:, 3:, :2], trades.x[:, 3:, 2:])
    np.testing.assert_array_equal(experience.actions[:, :2], -experience.actions[:, 2:])
    assert (signal[:, 0] != signal[:, 1]).all()


def test_log_probabilities_are_of_the_action_before_clipping():
    run = task("quadratic", **{"agent.exploration": 5})
    policy, noise, experience, trades = jax.jit(explore)(run)
    batch = jax.jit(partial(run.agent._prepare, steps=50))(policy, experience, noise)

    assert np.abs(trades.actions).max() == 100 < np.abs(experience.actions).max()
    expected = norm.logpdf(experience.actions / policy.action_unit, scale=5)[..., 0]
    np.testing.assert_allclose(batch.log_probabilities, expected, rtol=1e-5)


class Replay:
    """Has no game at all, so no gains or gradients: it returns a recording."""

    steps = 50

    def __init__(self, experience):
        self.experience = experience

    def explore(self, *_, **__):
        return self.experience, Trades(jnp.nan, jnp.nan)


class Recorder(Simulator):
    def explore(self, *arguments, **options):
        # The barrier keeps the compiler from rounding differently by fusing play and learning.
        self.experience, trades = jax.lax.optimization_barrier(
            super().explore(*arguments, **options)
        )
        return self.experience, trades


def test_an_update_depends_only_on_observations_and_rewards():
    run, progress = task(), Progress(0, 10)
    state = jax.jit(run.agent.init)(KEY)

    @jax.jit
    def live():
        recorder = Recorder(run.problem.dynamics)
        return run.agent.update(state, recorder, KEY, progress)[0], recorder.experience

    learnt, recording = live()
    replay = jax.jit(lambda seen: run.agent.update(state, Replay(seen), KEY, progress)[0])

    chex.assert_trees_all_close(replay(jax.device_get(recording)), learnt, atol=1e-4)
    with pytest.raises(AssertionError):
        altered = recording._replace(rewards=-recording.rewards)
        chex.assert_trees_all_close(replay(altered), learnt, atol=1e-4)
    assert max(np.size(leaf) for leaf in jax.tree.leaves(run.agent)) == 1  # no table of gains


def test_no_gradient_flows_back_through_the_simulator():
    run = task()
    policy = run.agent.policy(jax.jit(run.agent.init)(KEY))

    def rewards(policy):
        simulator = Simulator(run.problem.dynamics)
        return simulator.explore(policy, jnp.ones((50, 1, 1)), KEY)[0].rewards.sum()

    assert not any(leaf.any() for leaf in jax.tree.leaves(jax.jit(jax.grad(rewards))(policy)))


def test_training_and_selection_ignore_the_answer_key():
    schedule, honest = Schedule(6, 3, 8, 0, 8), task()
    nonsense = jax.tree.map(lambda leaf: leaf * np.nan, honest.problem.answer)
    market = honest.problem._replace(answer=nonsense)
    train = jax.jit(lambda run: advance(schedule, run, start(schedule, run), 0, 6))

    seeing, blind = train(honest), train(honest._replace(problem=market, training_problem=market))

    chex.assert_trees_all_equal(
        (seeing.agent, seeing.best_policy), (blind.agent, blind.best_policy)
    )
    assert blind.updates_done == 6
    assert np.isnan(blind.validation_losses).all()
    assert np.isfinite(seeing.validation_losses).all()


def test_the_default_learner_knows_nothing_of_the_opponent_and_starts_idle():
    private = {"game.informed_terminal_penalty": 3, "game.informed_running_penalty": 0.1}
    run, seen = task(), np.float32([[0.9, 0.02, 3, 2, 0.1, 0.3, 10]])

    chex.assert_trees_all_equal(run.agent, task(**private).agent)
    for preset in ("default", "td3", "dqn"):
        agent = task_of(load_config(preset, ["game.steps=50"])).agent
        policy = agent.policy(jax.jit(agent.init)(KEY))
        assert policy.act(policy.initial_carry(1), seen)[1] == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("changes", [{}, {"agent.network.lstm": 4, "agent.sequence_steps": 5}])
def test_no_matrix_product_may_be_rounded_to_tf32(monkeypatch, changes):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    schedule, run = Schedule(2, 1, 99, 0, 99), task(**changes)  # no other test traces this schedule
    state = jax.eval_shape(partial(start, schedule), run)
    program = jax.export.export(jax.jit(partial(advance, schedule)), platforms=["cuda"])(
        run, state, 0, 2
    ).mlir_module()
    products = [line for line in program.splitlines() if "stablehlo.dot_general" in line]

    assert products
    assert all("HIGHEST" in line for line in products)


@pytest.mark.slow
def test_plain_ppo_learns_a_problem_with_a_known_answer(tmp_path):
    """With no clients to speak of, a broker holding 3 should sell it evenly."""
    game = {
        "steps": 10,
        "flow_volatility": 0,
        "signal_volatility": 0,
        "flow_reversion": 1,
        "execution_cost": 0.1,
        "initial_broker_inventory": 3,
    }
    changes = {
        "agent": {"learning_rate": 3e-3, "final_learning_rate_share": 0, "discount": 1},
        "agent.minibatches": 2,
        "agent.paths": 32,
        "training.transitions": 200_000,
    }
    metrics = brokerjax.train("paper-ffnn", SMALL, {"game": game}, changes, out=tmp_path)

    assert metrics["reference"]["value"] == pytest.approx(-9 / (1 + 1 / 0.1), abs=0.02)
    assert metrics["baselines"]["no_hedge"]["lq_loss"] > 8
    assert max(run["test"]["lq_loss"] for run in metrics["runs"]) < 0.05


def test_a_dead_zones_law_is_that_of_its_draws():
    centre, law = np.float32([[0.3]]), Censored(jnp.full((1, 1), 0.3), 0.5, 0.4)
    drawn = centre + 0.5 * np.random.default_rng(0).standard_normal((200_000, 1), np.float32)
    actions, places = drawn - np.clip(drawn, -0.4, 0.4), jnp.arange(0.0005, 0.5, 0.001)[:, None]

    assert jnp.exp(law.log_prob(0 * centre))[0] == pytest.approx((actions == 0).mean(), abs=0.004)
    for side in (1, -1):
        share = ((side * actions > 0) & (side * actions < 0.5)).mean()
        assert jnp.exp(law.log_prob(side * places)).sum() * 0.001 == pytest.approx(share, abs=0.004)
