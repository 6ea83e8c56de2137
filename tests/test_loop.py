"""The loop, driven by an agent so simple that its results can be worked out."""

from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct
from support import exact_score, fixed_rules, problem_of, simple_gains

from brokerjax.agents.base import Report
from brokerjax.broker.game import Broker
from brokerjax.pytrees import as_float32, stack, take
from brokerjax.rollout.policy import LinearPolicy
from brokerjax.training.loop import Schedule, Task, advance, start

GAME = Broker(steps=50, action_limit=None)
PATHS = 500
SCHEDULE = Schedule(updates=4, periods=4, validation_paths=64, path_seed=0, block=64)


class Scripted(struct.PyTreeNode):
    """After k updates it plays `shares[k]` of the pass-through hedge."""

    shares: jax.Array
    rule: jax.Array

    def init(self, key):
        return jnp.zeros((), int)

    def policy(self, state):
        return LinearPolicy(self.shares[state] * self.rule, GAME.dt, GAME.state_names)

    def update(self, state, simulator, key, progress):
        policy, noise = self.policy(state), jnp.zeros((GAME.steps, PATHS, 1))
        _, trades = simulator.explore(policy, noise, key)
        return state + 1, Report({"flow": trades.x[-1, 4, 0]}, trades)


def scripted(shares, seed=0):
    market = as_float32(problem_of(GAME))
    agent = Scripted(np.float32(shares), np.float32(fixed_rules(GAME)["pass_through"].rule))
    return Task(np.uint32(seed), agent, market, market, np.float32(-np.inf))


begin = jax.jit(jax.vmap(partial(start, SCHEDULE)))
carry_on = jax.jit(jax.vmap(partial(advance, SCHEDULE), (0, 0, None, None)))


def train(*tasks):
    batch = stack(tasks)
    return carry_on(batch, begin(batch), 0, 4)


def test_exploration_cost_is_the_loss_of_every_episode_played():
    each = exact_score(GAME, simple_gains(GAME)["pass_through"]).lq_loss

    assert train(scripted([1] * 5)).exploration_costs.sum() == pytest.approx(4 * PATHS * each, 0.05)


def test_the_best_validated_policy_is_kept():
    state = take(train(scripted([0, 0.5, 1, 0.2, 0.1])), 0)

    assert state.best_update == 2
    np.testing.assert_array_equal(state.best_policy.rule, scripted([1]).agent.rule)


def test_noise_follows_the_seeds_value_and_is_new_in_every_update():
    flows = train(*(scripted([1] * 5, seed) for seed in (7, 3, 7))).metric_sums["flow"]

    np.testing.assert_array_equal(flows[0], flows[2])
    assert len(np.unique(flows[:2])) == 8


def test_a_diverged_run_stops_and_spoils_no_other():
    sound = scripted([1] * 5)
    mixed = train(sound, scripted([1, 1, np.nan, 1, 1]), sound)

    assert mixed.diverged.tolist() == [False, True, False]
    assert mixed.updates_done.tolist() == [4, 1, 4]
    chex.assert_trees_all_equal(take(mixed, 0), take(train(sound, sound, sound), 0))


def test_a_run_that_is_ahead_waits_for_its_batch():
    tasks = [scripted([1, 0.9, 0.8, 0.7, 0.6], seed) for seed in range(3)]
    batch = stack(tasks)
    ahead = carry_on(batch, begin(batch), 0, 3)
    uneven = stack([take(ahead, 0), take(begin(batch), 1), take(ahead, 2)])

    chex.assert_trees_all_equal(carry_on(batch, uneven, 0, 4), train(*tasks))


def test_the_state_does_not_grow_with_the_length_of_the_run():
    short, long = (
        jax.eval_shape(partial(start, SCHEDULE._replace(updates=n)), scripted([1]))
        for n in (4, 10**6)
    )
    chex.assert_trees_all_equal_shapes(short, long)


@pytest.mark.parametrize(("updates", "periods"), [(10, 4), (7, 7), (200, 10), (5, 1)])
def test_periods_end_where_the_loop_validates(updates, periods):
    schedule = SCHEDULE._replace(updates=updates, periods=periods)
    validated = [u + 1 for u in range(updates) if schedule.period_of(u + 1) > schedule.period_of(u)]

    assert validated == [schedule.end_of(period) for period in range(periods)]
    assert validated[-1] == updates
