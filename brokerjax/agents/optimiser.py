"""An optax optimiser for each of an agent's networks, with its own learning rate and clipping."""

from typing import NamedTuple

import jax
import optax

from brokerjax.agents.base import Progress
from brokerjax.agents.settings.common import GradientSettings
from brokerjax.errors import InputError
from brokerjax.networks.weights import Weights
from brokerjax.user_code import resolve


class Rates(NamedTuple):
    """Step sizes. Every other network takes the actor's."""

    actor: jax.Array
    critic: jax.Array | float = 0.0
    level: jax.Array | float = 0.0


class Learner(NamedTuple):
    weights: Weights
    optimiser: dict[str, optax.OptState]  # its state for each network


def _optimiser(settings: GradientSettings, rate: jax.Array | float) -> optax.GradientTransformation:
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
    return Learner(weights, {name: optimiser.init(own) for name, own in weights.by_network.items()})


def annealing(settings: GradientSettings, progress: Progress) -> jax.Array:
    """The share of the starting step size that is left."""
    return 1 - progress.share * (1 - settings.final_learning_rate_share)


def learning_rate(settings: GradientSettings, progress: Progress) -> jax.Array:
    return settings.learning_rate * annealing(settings, progress)


def apply_gradients(
    learner: Learner, gradients: Weights, settings: GradientSettings, rates: Rates
) -> Learner:
    if settings.clips_jointly:
        clip = optax.clip_by_global_norm(settings.max_gradient_norm)
        gradients = clip.update(gradients, clip.init(gradients))[0]
    weights, states = {}, {}
    for name, own in learner.weights.by_network.items():
        optimiser = _optimiser(settings, getattr(rates, name, rates.actor))
        gradient = gradients.by_network[name]
        changes, states[name] = optimiser.update(gradient, learner.optimiser[name], own)
        weights[name] = optax.apply_updates(own, changes)
    return Learner(Weights(**weights), states)
