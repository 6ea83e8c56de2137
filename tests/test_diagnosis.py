import jax
import numpy as np
import pytest
from flax import struct
from support import best_gains, follow, problem_of

from brokerjax.broker.game import Broker
from brokerjax.evaluation.critic import Probe, compare_actions, explained_variance
from brokerjax.evaluation.ranking import summarise_comparisons
from brokerjax.exact.quadratic import quadratic_game
from brokerjax.game.observation import step_at
from brokerjax.rollout.policy import LinearPolicy

GAME = Broker(steps=1000, action_limit=None)
PROBE = Probe(np.array([20.0]), states=240)


class Critic(LinearPolicy):
    """V = xᵀPx + c + slope·q."""

    matrices: jax.Array = struct.field(default=None)
    constants: jax.Array = struct.field(default=None)
    slopes: jax.Array = struct.field(default=None)

    def value(self, carry, observation):
        n, x = step_at(observation[0, 0], self.dt, GAME.steps), observation[:, 1:]
        return ((x @ self.matrices[n]) * x).sum(-1) + self.constants[n] + self.slopes[n] * x[:, 0]


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


@pytest.fixture
def exact():
    """A policy off the optimum, so that centred pairs are not ties, with its true value."""
    gains = best_gains(GAME) * [1, 1, 1, 0.7, 1]
    game = jax.device_get(quadratic_game(problem_of(GAME).dynamics))
    z, loading = [0, 1, 2, 3, 4, 6], game.loadings[0, :5]  # this game has no constant terms
    matrices, constants = [np.zeros((5, 5))], [0.0]
    for n in reversed(range(GAME.steps)):
        later, act = matrices[0], np.vstack([np.eye(5), gains[n]])
        move = game.transitions[n, :5][:, z] @ act
        matrices.insert(0, act.T @ game.rewards[n, z][:, z] @ act + move.T @ later @ move)
        constants.insert(0, constants[0] + np.trace(later @ loading @ loading.T))
    return Critic(
        **vars(follow(GAME, gains)),
        matrices=np.array(matrices),
        constants=np.array(constants),
        slopes=np.zeros(GAME.steps),
    )


@jax.jit
def compare(policy):
    return compare_actions(
        problem_of(GAME).dynamics, policy, jax.random.key(0), PROBE, np.arange(240)
    )


def diagnose(policy):
    found = compare(policy)
    return summarise_comparisons([jax.device_get(found)], PROBE.gaps, problem_of(GAME))


def test_an_exact_critic_is_always_right(exact):
    found = diagnose(exact)

    for ranking in found["ranking"].values():
        assert ranking["accuracy"] >= 0.99
        assert ranking["pearson"] > 0.999
        assert ranking["decisive"]["count"] > 100
    assert found["slope_error"]["rms"] < 1e-4
    assert "reliable" in found["verdict"]
    assert found["beats_no_critic"] is True
    assert found["ranking"]["centred"]["accuracy_without_critic"] == 0.5


def test_a_random_critic_is_a_coin(exact):
    found = diagnose(exact.replace(slopes=np.random.default_rng(0).normal(0, 50, GAME.steps)))

    for ranking in found["ranking"].values():
        assert ranking["accuracy"] == pytest.approx(0.5, abs=0.08)
    assert "cannot be told from no critic" in found["verdict"]
    assert found["beats_no_critic"] is False


def test_a_slope_error_of_twice_the_cost_is_one_unit_of_action(exact):
    found = diagnose(exact.replace(slopes=np.full(GAME.steps, 3 * 2 * GAME.execution_cost)))

    np.testing.assert_allclose(found["slope_error"]["rms_by_time"][:-1], 3, rtol=0.02)


def test_explained_variance_rewards_the_true_value(exact):
    explain = jax.jit(
        lambda p: explained_variance(problem_of(GAME).dynamics, p, jax.random.key(0), PROBE)
    )
    blank, true, overdone = (
        float(
            explain(exact.replace(matrices=k * exact.matrices, constants=k * exact.constants + 1))
        )
        for k in (0, 1, 3)
    )

    # Most of the return is noise still to come, which even the true value cannot explain.
    assert blank == pytest.approx(0, abs=1e-9)
    assert overdone < 0 < 0.05 < true < 0.3
