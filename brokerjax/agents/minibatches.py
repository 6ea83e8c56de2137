"""Gradient descent on minibatches drawn from whole episodes."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from brokerjax.agents.base import Metrics
from brokerjax.agents.optimiser import Learner, Rates, apply_gradients
from brokerjax.agents.settings.common import GradientSettings, Passes
from brokerjax.networks.weights import Weights
from brokerjax.pytrees import take
from brokerjax.settings import PyTree

Mean = Callable[[jax.Array], jax.Array]
# (weights, data [time, sequences, paths, ...], mean over that data) -> (loss, metrics)
Loss = Callable[[Weights, PyTree, Mean], tuple[jax.Array, Metrics]]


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
    numbers: jax.Array, loss: Loss, weights: Weights, data: PyTree
) -> tuple[Weights, Metrics]:
    """The gradient on one dealt minibatch of `data`, whose leaves are [steps, paths, ...]."""
    steps = len(jax.tree.leaves(data)[0])
    is_real = (numbers < steps)[..., None]

    def mean(values: jax.Array) -> jax.Array:
        return jnp.where(is_real, values, 0.0).mean() / is_real.mean(dtype=jnp.float32)

    return jax.grad(loss, has_aux=True)(weights, take(data, jnp.minimum(numbers, steps - 1)), mean)


def descend(
    learner: Learner,
    loss: Loss,
    data: PyTree,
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
