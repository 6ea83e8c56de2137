"""However work is laid out on the devices, it must give the same result."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import SMALL, exact_judge, fixed_rules, reference_policy

from brokerjax.agents.minibatches import gradients_on
from brokerjax.pytrees import take
from brokerjax.rollout.randomness import Stream
from brokerjax.runs.assembly import task_of
from brokerjax.runs.batches import loop_for
from brokerjax.runs.hardware import GIGABYTE, Hardware
from brokerjax.runs.scoring import score_all
from brokerjax.store.configs import load_config


def hardware(devices=2, gigabytes=8):
    return Hardware(tuple(jax.devices()[:devices]), gigabytes * GIGABYTE)


@pytest.mark.parametrize("numbers", [[0, 3, 4], [1, 5, 6, 7], [2]])
def test_the_gradient_is_the_mean_over_the_real_steps(numbers):
    data = np.arange(10, dtype=np.float32).reshape(5, 2) ** 2

    def loss(weight, rows, mean):
        return mean(weight * rows), mean(rows**2)

    found = gradients_on(jnp.array([numbers]), loss, jnp.ones(()), jnp.asarray(data))
    real = data[[number for number in numbers if number < 5]]
    np.testing.assert_allclose(found, [real.mean(), (real**2).mean()], rtol=1e-6)


def test_runs_taken_in_turn_train_as_they_do_side_by_side():
    config = load_config("quadratic", [SMALL, "training.transitions=4000"])
    tasks = [task_of(config)._replace(seed=np.uint32(seed)) for seed in range(3)]

    def trained(in_turn):
        loop = loop_for(config, 3, "sequential", hardware())
        loop = loop._replace(spread=loop.spread._replace(in_turn=in_turn))
        batch, bounds = loop.spread.place(tasks), np.int32([0, 10])
        state = jax.device_get(loop.advance(batch, loop.start(batch, None), *bounds, None))
        return take((state.metric_sums, state.validation_losses), slice(3))

    chex.assert_trees_all_close(trained(True), trained(False), rtol=2e-3, atol=1e-6)


def test_each_path_scores_the_same_on_any_number_of_devices():
    config = load_config(SMALL, ["evaluation.paths=150"])
    entry = (exact_judge(config.game), reference_policy(config.game))

    (one,), (two,) = (score_all([entry], Stream.TEST, config, hardware(n)) for n in (1, 2))

    chex.assert_trees_all_equal(one, two)
    assert len(np.unique(one["payoff"][:150])) == 150


@pytest.mark.parametrize("devices", [1, 2])
def test_a_policy_scores_the_same_in_any_company(devices):
    config = load_config(SMALL)
    judge = exact_judge(config.game)
    entries = [(judge, rule) for rule in fixed_rules(config.game).values()]
    crowd = entries * 5  # more than one call takes

    together = score_all(crowd, Stream.TEST, config, hardware(devices))

    alone = [score_all([entry], Stream.TEST, config, hardware(devices))[0] for entry in entries]
    chex.assert_trees_all_equal(together, alone * 5)
    assert len({scores["regret"].mean() for scores in together}) == len(entries)
