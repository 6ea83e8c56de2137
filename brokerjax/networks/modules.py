"""The networks behind actors and critics."""

from functools import partial, reduce
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from brokerjax.networks.features import Features
from brokerjax.networks.settings import ActorForm, CriticForm, NetworkSettings
from brokerjax.platforms import full_precision, on_cpu

# Typical sizes of a term relative to its inputs. They set how fast each term learns.
QUADRATIC_SCALE = 1 / 8
CORRECTION_SCALE = 1 / 10
REMEMBERED_FEATURES = 2
_FEW_CPU_ROWS, _FEW_GPU_ROWS = 4, 64


def _product(inputs: jax.Array, kernel: jax.Array, *_: Any, **__: Any) -> jax.Array:
    """As a plain matrix, whose gradient needs no transposed copies."""
    rows, multiply = jax.lax.collapse(inputs, 0, -1), partial(jnp.dot, precision=full_precision())
    if on_cpu() and 1 < len(rows) <= _FEW_CPU_ROWS:
        # Calling the matrix library would take longer than the arithmetic.
        products = jnp.stack([multiply(row, kernel) for row in rows])
    elif not on_cpu() and len(rows) <= _FEW_GPU_ROWS:
        # Spelt out, it shares a kernel with its neighbours.
        products = (rows[:, :, None] * kernel).sum(1)
    else:
        products = multiply(rows, kernel)
    return products.reshape(*inputs.shape[:-1], kernel.shape[-1])


Dense = partial(nn.Dense, dot_general=_product)


class Perceptron(nn.Module):
    """Hidden layers, then an output layer that starts at zero."""

    settings: NetworkSettings
    outputs: int

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        activation = {"tanh": nn.tanh, "relu": nn.relu}[self.settings.activation]
        for width in self.settings.hidden:
            inputs = activation(Dense(width)(inputs))
        return Dense(self.outputs, kernel_init=nn.initializers.zeros)(inputs)


class TimeVaryingSum(nn.Module):
    """A weighted sum of `terms`, with `gains` from a network over time unless they are given."""

    settings: NetworkSettings

    @nn.compact
    def __call__(
        self, clock: jax.Array, terms: jax.Array, gains: jax.Array | None = None
    ) -> jax.Array:
        if gains is not None:
            return (gains * terms).sum(-1)
        weighted = Perceptron(self.settings, terms.shape[-1])(clock) * terms
        # Over many samples, a CPU reduces a short axis slowly.
        return reduce(jnp.add, jnp.unstack(weighted, axis=-1))


def _products(left: jax.Array, right: jax.Array) -> jax.Array:
    return (left[..., :, None] * right[..., None, :]).reshape(*left.shape[:-1], -1)


def initial_memory(settings: NetworkSettings, paths: int) -> Any:
    return (jnp.zeros((paths, settings.lstm)),) * 2 if settings.lstm else ()


def summarise(features: Features) -> jax.Array:
    """All inputs side by side, for a network that assumes nothing about them."""
    clock, state, urgency, _ = features
    every_clock = jnp.broadcast_to(clock, (*state.shape[:-1], clock.shape[-1]))
    return jnp.concatenate([every_clock, state, jnp.arcsinh(urgency)], -1)


class Network(nn.Module):
    """One number for each step of sequences whose features are [time, ..., paths, feature].

    `gains` is linear in the state and `quadratic` of second order; `mlp` assumes nothing.
    With an LSTM, `memory` is its state before the first step.
    """

    settings: NetworkSettings
    form: ActorForm | CriticForm

    @nn.compact
    def __call__(
        self, memory: Any, features: Features, gains: jax.Array | None = None
    ) -> tuple[Any, jax.Array]:
        (clock, state, urgency, _), summary = features, summarise(features)
        if self.settings.lstm:
            scanned = nn.scan(
                nn.OptimizedLSTMCell, variable_broadcast="params", split_rngs={"params": False}
            )
            with jax.default_matmul_precision(full_precision()):
                memory, summary = scanned(self.settings.lstm, name="lstm")(memory, summary)
        if self.form == "mlp":
            return memory, Perceptron(self.settings, 1, name="mlp")(summary)[..., 0]

        if self.settings.lstm:
            remembered = Dense(REMEMBERED_FEATURES, name="remembered")(summary)
            state = jnp.concatenate([state, remembered], -1)
        terms = jnp.concatenate([state, urgency], -1)
        if self.form.startswith("quadratic"):
            terms = QUADRATIC_SCALE * _products(state, terms)
        output = TimeVaryingSum(self.settings, name="weights")(clock, terms, gains)
        if self.form.endswith("+mlp"):
            output += CORRECTION_SCALE * Perceptron(self.settings, 1, name="mlp")(summary)[..., 0]
        return memory, output


def gains_at(settings: NetworkSettings, weights: Any, clock: jax.Array) -> Any:
    """What a `Network` multiplies its terms by."""
    own = weights["params"]["weights"]["Perceptron_0"]
    terms = len(own[f"Dense_{len(settings.hidden)}"]["bias"])
    return Perceptron(settings, terms).apply({"params": own}, clock)


class ActionValue(nn.Module):
    """The two parts of a Q-function: the state's value, and the rate at which an action adds to it.

    A `quadratic` critic takes that rate to be a parabola that opens downwards.
    """

    settings: NetworkSettings

    @nn.compact
    def __call__(self, features: Features, actions: jax.Array) -> tuple[jax.Array, jax.Array]:
        form, (clock, state, urgency, _) = self.settings.critic, features
        _, value = Network(self.settings, form, name="value")((), features)
        # Measured from the speed that would flatten, both parts stay small near the horizon.
        excess = actions + urgency[..., :1].sum(-1)
        effect = jnp.zeros_like(excess)
        if form.startswith("quadratic"):
            terms = jnp.concatenate([state, urgency], -1)
            weights = Perceptron(self.settings, terms.shape[-1] + 1, name="parabola")(clock)
            slope, bend = (weights[..., 1:] * terms).sum(-1), nn.softplus(weights[..., 0])
            effect += excess * (slope - bend * excess)
        if form.endswith("mlp"):
            summary = summarise(features)
            summary = jnp.broadcast_to(summary, (*excess.shape, summary.shape[-1]))
            inputs = jnp.concatenate([summary, jnp.arcsinh(excess)[..., None]], -1)
            output = Perceptron(self.settings, 1, name="mlp")(inputs)[..., 0]
            effect += output if form == "mlp" else CORRECTION_SCALE * output
        return value, effect


class Level(nn.Module):
    """The part of a value that twins share, and that their difference therefore cannot teach."""

    settings: NetworkSettings

    @nn.compact
    def __call__(self, features: Features) -> jax.Array:
        squares = QUADRATIC_SCALE * _products(features.exogenous, features.exogenous)
        terms = jnp.concatenate([jnp.ones_like(squares[..., :1]), squares], -1)
        return TimeVaryingSum(self.settings, name="weights")(features.clock, terms)


class StateRate(nn.Module):
    """A quadratic in the state with the size of A, which grows with the square of urgency."""

    settings: NetworkSettings

    @nn.compact
    def __call__(self, features: Features) -> jax.Array:
        terms = jnp.concatenate([features.state, features.urgency], -1)
        terms = jnp.concatenate([jnp.ones_like(terms[..., :1]), _products(terms, terms)], -1)
        return TimeVaryingSum(self.settings, name="weights")(features.clock, terms)
