"""Devices that share a run's work must find what one device finds."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import SMALL

from brokerjax.agents.minibatches import gradients_on
from brokerjax.config.loading import load_config
from brokerjax.evaluation.rules import fixed_rules, reference_policy
from brokerjax.pytrees import take
from brokerjax.rollout.randomness import Stream
from brokerjax.runs.assembly import schedule_of, task_of
from brokerjax.runs.hardware import GIGABYTE, Hardware
from brokerjax.runs.scoring import score_all
from brokerjax.teams import map_in_team
from brokerjax.training.batch import batch_loop
from brokerjax.training.sharding import mesh_for, over_runs, place


def hardware(devices=2, gigabytes=8):
    return Hardware(tuple(jax.devices()[:devices]), gigabytes * GIGABYTE)


@pytest.mark.parametrize("team", [1, 2])
@pytest.mark.parametrize("numbers", [[0, 3, 4], [1, 5, 6, 7], [2]])
def test_the_gradient_is_the_mean_over_the_real_steps_however_they_are_shared(team, numbers):
    data = np.arange(10, dtype=np.float32).reshape(5, 2) ** 2

    def gradient(data):
        def loss(weight, rows, mean):
            return mean(weight * rows), mean(rows**2)

        return gradients_on(jnp.array([numbers]), loss, jnp.ones(()), data)

    mesh = mesh_for(jax.devices(), 1, team)
    slope, square = jax.jit(over_runs(gradient, mesh, per_run=1))(place(mesh, [data]))

    real = data[[number for number in numbers if number < 5]]
    np.testing.assert_allclose([slope[0], square[0]], [real.mean(), (real**2).mean()], rtol=1e-6)


def test_a_team_trains_runs_as_lone_devices_do():
    config = load_config(SMALL, ["training.transitions=4000"])
    tasks = [task_of(config)._replace(seed=np.uint32(seed)) for seed in range(3)]

    def trained(team):
        mesh = mesh_for(jax.devices(), len(tasks), team)
        loop = batch_loop(schedule_of(config, hardware()), mesh)
        batch = place(mesh, tasks)
        state = jax.device_get(loop.advance(batch, loop.start(batch, None), 0, 10, None))
        return take((state.metric_sums, state.validation_losses), slice(3))

    chex.assert_trees_all_close(trained(2), trained(1), rtol=2e-3, atol=1e-6)


def test_cores_team_up_only_when_idle_on_large_minibatches_that_fit():
    def shape(preset, runs, **options):
        return hardware(**options).training_mesh(load_config(preset), runs).devices.shape

    large = {"extends": "paper-ffnn", "agent": {"paths": 2, "epochs": 4, "minibatches": 10}}
    assert shape(large, 1) == (1, 2)
    assert shape(large, 4) == shape(large, 5) == (2, 1)
    assert shape("default", 1) == shape("paper-ffnn", 1) == (1, 1)
    assert shape("wide", 1, gigabytes=8) == (1, 2)
    assert shape("wide", 1, gigabytes=2) == (1, 1)


def test_each_path_scores_the_same_on_any_number_of_devices():
    config = load_config(SMALL, ["evaluation.paths=150"])
    entry = (config.game, reference_policy(config.game))

    (one,), (two,) = (score_all([entry], Stream.TEST, config, hardware(n)) for n in (1, 2))

    chex.assert_trees_all_equal(one, two)
    assert len(np.unique(one["payoff"][:150])) == 150


@pytest.mark.parametrize("devices", [1, 2])
def test_a_policy_scores_the_same_in_any_company(devices):
    config = load_config(SMALL)
    entries = [(config.game, rule) for rule in fixed_rules(config.game).values()]
    crowd = entries * 5  # more than one call takes

    together = score_all(crowd, Stream.TEST, config, hardware(devices))

    alone = [score_all([entry], Stream.TEST, config, hardware(devices))[0] for entry in entries]
    chex.assert_trees_all_equal(together, alone * 5)
    assert len({scores["regret"].mean() for scores in together}) == len(entries)


@pytest.mark.parametrize("count", [1, 4, 5])
def test_a_team_maps_rows_in_their_order(count):
    mesh, rows = mesh_for(jax.devices(), 1, 2), np.arange(count)

    squares = jax.jit(over_runs(lambda own: map_in_team(jnp.square, own), mesh, per_run=1))

    np.testing.assert_array_equal(squares(place(mesh, [rows]))[0], rows**2)
