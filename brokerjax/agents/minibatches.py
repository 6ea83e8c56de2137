"""Gradient descent on minibatches drawn from whole episodes."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from brokerjax.agents.base import Metrics
from brokerjax.agents.optimiser import Learner, Rates, Weights, apply_gradients
from brokerjax.agents.settings.common import GradientSettings, Passes
from brokerjax.pytrees import take
from brokerjax.teams import place_in_team, team_mean, team_size

Mean = Callable[[jax.Array], jax.Array]
# (weights, data [time, sequences, paths, ...], mean over that data) -> (loss, metrics)
Loss = Callable[[Weights, Any, Mean], tuple[jax.Array, Metrics]]


def deal_steps(key: jax.Array, passes: Passes, steps: int) -> jax.Array:
    """Step numbers for every minibatch, [epochs × minibatches, time, sequences].

    The episode is cut into runs of consecutive sequences, and each run deals one to every
    minibatch, starting at a random one. So each minibatch spans the horizon, twins stay together
    and nothing is sorted. Numbers from `steps` on are padding.
    """
    epochs, hands, length = passes
    runs = -(-steps // (hands * length))
    first_hand = jax.random.randint(key, (epochs, 1, runs), 0, hands)
    sequences = (first_hand + jnp.arange(hands)[:, None]) % hands + hands * jnp.arange(runs)
    return length * sequences.reshape(-1, 1, runs) + jnp.arange(length)[:, None]


def gradients_on(
    numbers: jax.Array, loss: Loss, weights: Weights, data: Any
) -> tuple[Weights, Metrics]:
    """The gradient on one dealt minibatch of `data`, whose leaves are [steps, paths, ...].

    In a team, each device takes some of the sequences. So `loss` must be linear in its means.
    """
    steps, team = len(jax.tree.leaves(data)[0]), team_size()
    numbers = jnp.pad(numbers, [(0, 0), (0, -numbers.shape[1] % team)], constant_values=steps)
    real_share = (numbers < steps).mean(dtype=jnp.float32)
    if team > 1:
        numbers = numbers.reshape(len(numbers), team, -1)[:, place_in_team()]

    def mean(values: jax.Array) -> jax.Array:
        return jnp.where((numbers < steps)[..., None], values, 0.0).mean() / real_share

    own = jax.grad(loss, has_aux=True)(weights, take(data, jnp.minimum(numbers, steps - 1)), mean)
    return team_mean(own)


def descend(
    learner: Learner,
    loss: Loss,
    data: Any,
    key: jax.Array,
    settings: GradientSettings,
    rates: Rates,
) -> tuple[Learner, Metrics]:
    """Run all epochs over `data`."""

    def one_minibatch(learner: Learner, numbers: jax.Array) -> tuple[Learner, jax.Array]:
        gradients, metrics = gradients_on(numbers, loss, learner.weights, data)
        names[:] = metrics  # as one vector, they are recorded by one kernel
        learner = apply_gradients(learner, gradients, settings, rates)
        return learner, jnp.stack(list(metrics.values()))

    names: list[str] = []
    dealt = deal_steps(key, settings.passes, len(jax.tree.leaves(data)[0]))
    learner, metrics = jax.lax.scan(one_minibatch, learner, dealt)
    return learner, dict(zip(names, metrics.mean(0), strict=True))
