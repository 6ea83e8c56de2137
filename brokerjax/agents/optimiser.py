"""Adam for several networks at once, each with its own learning rate and gradient clipping.

It treats a network as one vector. A kernel for each layer would take longer to compile and launch.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import optax
from jax.flatten_util import ravel_pytree

from brokerjax.agents.base import Progress
from brokerjax.agents.settings.common import GradientSettings

Weights = dict[str, Any]  # one entry for each network
Rates = Mapping[str, jax.Array]


class Learner(NamedTuple):
    weights: Weights
    adam: Any


def _vectors(networks: Weights) -> dict[str, jax.Array]:
    return {name: ravel_pytree(network)[0] for name, network in networks.items()}


def new_learner(weights: Weights) -> Learner:
    return Learner(weights, optax.scale_by_adam().init(_vectors(weights)))


def annealing(settings: GradientSettings, progress: Progress) -> jax.Array:
    """The share of the starting step size that is left."""
    return 1 - progress.share * (1 - settings.final_learning_rate_share)


def apply_gradients(
    learner: Learner, gradients: Weights, settings: GradientSettings, rates: Rates
) -> Learner:
    def clip(tree: Any) -> Any:
        clipper = optax.clip_by_global_norm(settings.max_gradient_norm)
        return clipper.update(tree, optax.EmptyState())[0]

    def moved(network: Any, change: jax.Array) -> Any:
        return optax.apply_updates(network, ravel_pytree(network)[1](change))

    gradients, jointly = _vectors(gradients), getattr(settings, "joint_gradient_clip", False)
    gradients = clip(gradients) if jointly else {k: clip(g) for k, g in gradients.items()}
    directions: Any
    directions, adam = optax.scale_by_adam(settings.momentum).update(gradients, learner.adam)
    weights = {k: moved(learner.weights[k], -rates[k] * way) for k, way in directions.items()}
    return Learner(weights, adam)
