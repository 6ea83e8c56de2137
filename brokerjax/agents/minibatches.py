"""Gradient descent on minibatches drawn from whole episodes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from brokerjax.agents.base import Progress
from brokerjax.agents.settings import MinibatchSettings
from brokerjax.pytrees import take

Weights = dict[str, Any]
Metrics = dict[str, jax.Array]
# (weights, data [time, sequences, paths, ...], mean over that data) -> (loss, metrics)
Loss = Callable[[Weights, Any, Callable[[jax.Array], jax.Array]], tuple[jax.Array, Metrics]]

_ADAM = optax.scale_by_adam()


class Learner(NamedTuple):
    weights: Weights  # one entry for each network
    adam: Any


def new_learner(weights: Weights) -> Learner:
    return Learner(weights, _ADAM.init(weights))


def annealed_learning_rate(settings: MinibatchSettings, progress: Progress) -> jax.Array:
    return settings.learning_rate * (1 - progress.share * (1 - settings.final_learning_rate_share))


def deal_steps(key: jax.Array, settings: MinibatchSettings, steps: int) -> jax.Array:
    """Step numbers for every minibatch, [epochs × minibatches, time, sequences].

    The episode is cut into runs of consecutive sequences, and each run deals one to every
    minibatch, starting at a random one. So each minibatch spans the horizon, twins stay together
    and nothing is sorted. Numbers from `steps` on are padding.
    """
    hands, length = settings.minibatches, settings.sequence_steps
    runs = -(-steps // (hands * length))
    first_hand = jax.random.randint(key, (settings.epochs, 1, runs), 0, hands)
    sequences = (first_hand + jnp.arange(hands)[:, None]) % hands + hands * jnp.arange(runs)
    return length * sequences.reshape(-1, 1, runs) + jnp.arange(length)[:, None]


def descend(
    learner: Learner,
    loss: Loss,
    data: Any,
    key: jax.Array,
    settings: MinibatchSettings,
    learning_rates: dict[str, jax.Array],
    clip_jointly: bool = False,
) -> tuple[Learner, Metrics]:
    """Run all epochs over `data`, whose leaves are [steps, paths, ...]."""
    steps = len(jax.tree.leaves(data)[0])

    def clip(gradients: Any) -> Any:
        clipper = optax.clip_by_global_norm(settings.max_gradient_norm)
        return clipper.update(gradients, optax.EmptyState())[0]

    def one_minibatch(learner: Learner, numbers: jax.Array) -> tuple[Learner, Metrics]:
        is_real = (numbers < steps)[..., None]
        minibatch = take(data, jnp.minimum(numbers, steps - 1))
        gradients, metrics = jax.grad(loss, has_aux=True)(
            learner.weights, minibatch, lambda values: jnp.mean(values, where=is_real)
        )
        gradients = clip(gradients) if clip_jointly else {k: clip(g) for k, g in gradients.items()}
        directions: Any
        directions, adam = _ADAM.update(gradients, learner.adam)
        weights = {
            name: optax.tree.add_scale(learner.weights[name], -learning_rates[name], direction)
            for name, direction in directions.items()
        }
        return Learner(weights, adam), metrics

    learner, metrics = jax.lax.scan(one_minibatch, learner, deal_steps(key, settings, steps))
    return learner, jax.tree.map(jnp.mean, metrics)
