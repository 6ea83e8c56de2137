"""An optax optimiser for each of an agent's networks, with its own learning rate and clipping."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import optax

from brokerjax.agents.base import Progress
from brokerjax.agents.settings.common import GradientSettings
from brokerjax.errors import InputError
from brokerjax.networks.policy import Weights
from brokerjax.user_code import resolve

Rates = Mapping[str, jax.Array]


class Learner(NamedTuple):
    weights: Weights
    optimiser: dict[str, Any]  # its state for each network


def _optimiser(settings: GradientSettings, rate: Any) -> optax.GradientTransformation:
    name, clip = settings.optimiser, optax.clip_by_global_norm(settings.max_gradient_norm)
    if name == "adam":  # on one vector: a kernel for each layer takes longer to compile and launch
        adam = optax.adam(rate, b1=settings.momentum, eps=settings.adam_epsilon)
        return optax.flatten(optax.chain(clip, adam))
    factory = (
        resolve(name) if ":" in name else getattr(optax, name, getattr(optax.contrib, name, None))
    )
    try:
        return optax.chain(clip, factory(learning_rate=rate))  # type: ignore[misc]
    except (TypeError, AttributeError):
        raise InputError(
            f"agent.optimiser={name} should be an optimiser of optax, such as sgd or lion, or "
            "the MODULE:NAME of a function that makes one from `learning_rate`."
        ) from None


def new_learner(weights: Weights, settings: GradientSettings) -> Learner:
    optimiser = _optimiser(settings, settings.learning_rate)
    return Learner(weights, {name: optimiser.init(own) for name, own in weights.items()})


def annealing(settings: GradientSettings, progress: Progress) -> jax.Array:
    """The share of the starting step size that is left."""
    return 1 - progress.share * (1 - settings.final_learning_rate_share)


def apply_gradients(
    learner: Learner, gradients: Any, settings: GradientSettings, rates: Rates
) -> Learner:
    if settings.clips_jointly:
        clip = optax.clip_by_global_norm(settings.max_gradient_norm)
        gradients = clip.update(gradients, clip.init(gradients))[0]
    weights, states = {}, {}
    for name, own in learner.weights.items():
        optimiser = _optimiser(settings, rates[name])
        changes, states[name] = optimiser.update(gradients[name], learner.optimiser[name], own)
        weights[name] = optax.apply_updates(own, changes)
    return Learner(weights, states)
