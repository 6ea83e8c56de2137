"""An optax optimiser for each of an agent's networks, with its own learning rate and clipping."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from brokerjax.agents.base import Progress
from brokerjax.agents.settings.common import GradientSettings
from brokerjax.errors import InputError
from brokerjax.networks.weights import Weights
from brokerjax.settings import PyTree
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
    if name == "adam":  # on one vector, which is how checkpoints store its moments
        adam = optax.adam(rate, b1=settings.momentum, eps=settings.adam_epsilon)
        return optax.flatten(optax.chain(clip, adam))
    return optax.chain(clip, _factory(name)(learning_rate=rate))


def _factory(name: str) -> Callable[..., optax.GradientTransformation]:
    if ":" in name:
        return resolve(name)
    return getattr(optax if hasattr(optax, name) else optax.contrib, name)


def _check(name: str) -> None:
    """Try it on a toy problem. The rate changes with every update, so it must be obeyed then."""

    def step(rate: float) -> tuple[PyTree, optax.OptState]:
        weights = jnp.array([[1.0, -2.0], [0.5, 3.0]])
        state = _factory(name)(learning_rate=0.1).init(weights)
        for _ in range(3):
            changes, state = _factory(name)(learning_rate=rate).update(weights, state, weights)
        return changes, state

    try:
        with jax.ensure_compile_time_eval():
            (slow, state), (fast, _) = step(0.01), step(0.1)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"agent.optimiser={name} should be an optimiser of optax, such as sgd or lion, or the "
            "MODULE:NAME of a function that makes one from `learning_rate`. Its update may need "
            f"only gradients and weights. It raised {error!r:.200}"
        ) from None
    if optax.tree.get_all_with_path(state, "ScheduleFreeState"):
        raise InputError(
            f"agent.optimiser={name} trains one set of weights and should be judged at another, "
            "but a policy has one set. Use another, such as adamw."
        )
    if np.array_equal(slow, fast):
        raise InputError(
            f"agent.optimiser={name} ignores the learning rate of each update, so "
            "agent.learning_rate and its schedule would not apply. Use another, such as rmsprop."
        )


def new_learner(weights: Weights, settings: GradientSettings) -> Learner:
    if settings.optimiser != "adam":
        _check(settings.optimiser)
    optimiser = _optimiser(settings, settings.learning_rate)
    return Learner(weights, {name: optimiser.init(own) for name, own in weights.by_network.items()})


def _changed(weights: PyTree, changes: PyTree) -> PyTree:
    """Only flax's `params` learn. Weight decay would move other collections too."""

    def is_network(part: PyTree) -> bool:
        return isinstance(part, dict) and "params" in part

    def moved(own: PyTree, change: PyTree) -> PyTree:
        after = optax.apply_updates(own, change)
        return own | {"params": after["params"]} if is_network(own) else after

    return jax.tree.map(moved, weights, changes, is_leaf=is_network)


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
        weights[name] = _changed(own, changes)
    return Learner(Weights(**weights), states)
