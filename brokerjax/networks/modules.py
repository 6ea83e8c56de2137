"""The networks behind actors and critics."""

import math
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.custom_batching import sequential_vmap

from brokerjax.errors import InputError
from brokerjax.games.linear import feedback
from brokerjax.networks.encoder import Features, progress
from brokerjax.networks.settings import NetworkSettings
from brokerjax.platforms import full_precision, on_cpu
from brokerjax.teams import is_alone
from brokerjax.user_code import resolve

# Typical sizes of a term relative to its inputs. They set how fast each term learns.
QUADRATIC_SCALE = 1 / 8
CRITIC_MLP_SHARE = 1 / 10
WEIGHT_RATE, GROWTH_RATE = 8, 14
KNOTS = 10
ACTOR_GAIN, CRITIC_GAIN = 0.01, 1.0  # of an orthogonal output layer, as in Stable-Baselines3
REMEMBERED_FEATURES = 2
_FEW_TERMS = 64
Memory = tuple[jax.Array, ...]  # an LSTM's, or empty
_FEW_CPU_ROWS, _FEW_GPU_ROWS = 4, 64
_MANY_CPU_ROWS, _WIDE = 500, 64


def _affine(rows: jax.Array, kernel: jax.Array, bias: Any) -> jax.Array:
    return jnp.dot(rows, kernel, precision=full_precision()) + bias


_tall_affine = jax.custom_jvp(_affine)


@_tall_affine.defjvp
def _tall_affine_change(primals: Any, changes: Any) -> tuple[jax.Array, jax.Array]:
    """Put so that the weights' gradients are plain matrix products, which a CPU does fastest.

    For narrow layers, or under `vmap`, the transposed copy would cost more than that saves.
    """
    (rows, kernel, bias), (of_rows, of_kernel, of_bias) = primals, changes
    columns, ones = jax.lax.optimization_barrier((rows.T, jnp.ones((1, len(rows)), rows.dtype)))
    over_first = partial(jnp.tensordot, axes=(0, 0))
    change = of_rows @ kernel + over_first(columns, of_kernel) + over_first(ones, of_bias[None])
    return _affine(rows, kernel, bias), change


def _layer(rows: jax.Array, kernel: jax.Array, bias: jax.Array) -> jax.Array:
    if on_cpu() and 1 < len(rows) <= _FEW_CPU_ROWS:
        # Calling the matrix library would take longer than the arithmetic.
        return jnp.stack([_affine(row, kernel, 0) for row in rows]) + bias
    if not on_cpu() and len(rows) <= _FEW_GPU_ROWS:
        # Spelt out, it shares a kernel with its neighbours.
        return (rows[:, :, None] * kernel).sum(1) + bias
    is_tall = on_cpu() and len(rows) >= _MANY_CPU_ROWS and kernel.shape[1] >= _WIDE and is_alone()
    return (_tall_affine if is_tall else _affine)(rows, kernel, bias)


class Dense(nn.Module):
    """Like flax's, but in the precision of its weights, and in the form that suits the device."""

    width: int
    kernel_init: nn.initializers.Initializer = nn.linear.default_kernel_init
    use_bias: bool = True

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        kernel = self.param("kernel", self.kernel_init, (inputs.shape[-1], self.width), jnp.float32)
        bias = jnp.zeros(self.width, kernel.dtype)
        if self.use_bias:
            bias = self.param("bias", nn.initializers.zeros, (self.width,), jnp.float32)
        # As a plain matrix, whose gradient needs no transposed copies.
        rows = jax.lax.collapse(inputs, 0, -1).astype(kernel.dtype)
        return _layer(rows, kernel, bias).reshape(*inputs.shape[:-1], self.width)


def _orthogonal(gain: float) -> nn.initializers.Initializer:
    """One run at a time: a batched QR waits for CPU threads that the other devices are holding."""

    def weights(key: jax.Array, shape: Any, dtype: Any = float, out_sharding: Any = None) -> Any:
        return sequential_vmap(lambda own: nn.initializers.orthogonal(gain)(own, shape, dtype))(key)

    return weights


class Perceptron(nn.Module):
    """Hidden layers, then an output layer that starts at zero, unless they are `orthogonal`."""

    settings: NetworkSettings
    outputs: int
    output_gain: float = 0.0

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        activation = {"tanh": nn.tanh, "relu": nn.relu}[self.settings.activation]
        hidden, last = nn.initializers.lecun_normal(), nn.initializers.zeros
        if self.settings.orthogonal:
            hidden, last = map(_orthogonal, (2**0.5, self.output_gain))
        for width in self.settings.hidden:
            inputs = activation(Dense(width, kernel_init=hidden)(inputs))
        return Dense(self.outputs, kernel_init=last)(inputs)


class Spline(nn.Module):
    """Cubic splines over time that start at zero. Each knot learns from its own moments alone."""

    outputs: int

    @nn.compact
    def __call__(self, clock: jax.Array) -> jax.Array:
        gaps = jnp.abs(progress(clock) * (KNOTS - 1) - jnp.arange(KNOTS))
        basis = jnp.where(
            gaps < 1, 2 / 3 - gaps**2 + gaps**3 / 2, jnp.maximum(2 - gaps, 0) ** 3 / 6
        )
        others = [basis * clock[..., i, None] for i in range(2, clock.shape[-1])]
        dense = Dense(self.outputs, use_bias=False, kernel_init=nn.initializers.zeros)
        return dense(jnp.concatenate([basis, *others], -1))


def _users_output(reference: str, outputs: int, inputs: jax.Array) -> jax.Array:
    kind = resolve(reference)
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise InputError(f"{reference} should be a subclass of flax.linen.Module.")
    try:
        with jax.default_matmul_precision(full_precision()):
            output = jnp.asarray(kind(outputs=outputs, name="own")(inputs))
    except Exception as error:
        raise InputError(f"{reference}(outputs={outputs})(inputs) raised {error!r}.") from error
    if output.shape != (expected := (*inputs.shape[:-1], outputs)):
        raise InputError(f"{reference} returns shape {output.shape}, not {expected}.")
    return output


def _free_form(
    settings: NetworkSettings, form: str, outputs: int, inputs: jax.Array, gain: float = CRITIC_GAIN
) -> Any:
    """The part of a network that assumes nothing about its inputs."""
    if ":" in form:
        return _users_output(form, outputs, inputs)
    if not form.endswith("mlp"):
        return 0.0
    output = Perceptron(settings, outputs, gain, name="mlp")(inputs)
    shares = {"mlp": 1, "gains+mlp": settings.actor_mlp_share, "quadratic+mlp": CRITIC_MLP_SHARE}
    return shares[form] * output


def _has_weights_over_time(form: str) -> bool:
    return form != "mlp" and ":" not in form


def _weights_over_time(
    settings: NetworkSettings,
    clock: jax.Array,
    shape: tuple[int, int],
    growths: int,
    name: str = "time_weights",
) -> tuple[jax.Array, Any]:
    """Weights f(t), and some exponents g(t) by which they can learn to span several orders.

    Without `splines`, f is a network and g is zero.
    """
    size = math.prod(shape)
    if not settings.splines:
        weights = Perceptron(settings, size, name=name)(clock)
        return weights.reshape(*clock.shape[:-1], *shape), jnp.zeros((*clock.shape[:-1], growths))
    weights, growth = jnp.split(Spline(size + growths, name=name)(clock), [size], -1)
    return WEIGHT_RATE * weights.reshape(*clock.shape[:-1], *shape), GROWTH_RATE * growth


def _gains(settings: NetworkSettings, clock: jax.Array, shape: tuple[int, int], name: str) -> Any:
    weights, growth = _weights_over_time(settings, clock, shape, math.prod(shape), name)
    return weights * jnp.exp(growth).reshape(weights.shape)


def _columns(values: jax.Array) -> tuple[jax.Array, ...]:
    """A CPU differentiates a sum of separate terms far faster than one over a short last axis."""
    return jnp.unstack(values, axis=-1)


def _linear(weights: jax.Array, terms: jax.Array) -> jax.Array:
    if math.prod(weights.shape[-2:]) > _FEW_TERMS:
        return jnp.einsum("...ij,...j->...i", weights, terms, precision=full_precision())
    if not on_cpu():
        return (weights * terms[..., None, :]).sum(-1)
    return feedback(_columns(weights), _columns(terms[..., None, :]))


def _bilinear(weights: jax.Array, left: jax.Array, right: jax.Array) -> jax.Array:
    if math.prod(weights.shape[-2:]) > _FEW_TERMS or not on_cpu():
        return (left * _linear(weights, right)).sum(-1)
    products = (first * second for first in _columns(left) for second in _columns(right))
    return feedback(_columns(jax.lax.collapse(weights, -2)), products)


def _quadratic(
    settings: NetworkSettings, clock: jax.Array, left: jax.Array, right: jax.Array
) -> jax.Array:
    """`right` begins with `left`. A product grows by the geometric mean of its parts' growth."""
    shape = (left.shape[-1], right.shape[-1])
    weights, growth = _weights_over_time(settings, clock, shape, shape[1])
    roots = jnp.exp(growth / 2)
    weights *= QUADRATIC_SCALE * roots[..., : shape[0], None] * roots[..., None, :]
    return _bilinear(weights, left, right)


def initial_memory(settings: NetworkSettings, paths: int) -> Memory:
    return (jnp.zeros((paths, settings.lstm)),) * 2 if settings.lstm else ()


def summarise(features: Features) -> jax.Array:
    """All inputs side by side, for a network that assumes nothing about them."""
    clock, state, hints, _ = features
    every_clock = jnp.broadcast_to(clock, (*state.shape[:-1], clock.shape[-1]))
    return jnp.concatenate([every_clock, state, jnp.arcsinh(hints)], -1)


class Network(nn.Module):
    """`outputs` numbers for each step of sequences whose features are [time, ..., paths, feature].

    `gains` is linear in the state and `quadratic` of second order; `mlp` assumes nothing.
    With an LSTM, `memory` is its state before the first step.
    """

    settings: NetworkSettings
    form: str
    outputs: int = 1
    output_gain: float = CRITIC_GAIN

    @nn.compact
    def __call__(
        self, memory: Memory, features: Features, gains: jax.Array | None = None
    ) -> tuple[Memory, jax.Array]:
        """`gains` spares it working out what it sows under that name."""
        s, (clock, state, hints, _), summary = self.settings, features, summarise(features)
        if s.lstm:
            scanned: Any = nn.scan(
                nn.OptimizedLSTMCell, variable_broadcast="params", split_rngs={"params": False}
            )
            cell = scanned(s.lstm, recurrent_kernel_init=_orthogonal(1), name="lstm")
            with jax.default_matmul_precision(full_precision()):
                memory, summary = cell(memory, summary)
        output = _free_form(s, self.form, self.outputs, summary, self.output_gain)
        if not _has_weights_over_time(self.form):
            return memory, output

        if s.lstm:
            remembered = Dense(REMEMBERED_FEATURES, name="remembered")(summary)
            state = jnp.concatenate([state, remembered], -1)
        terms = jnp.concatenate([state, hints], -1)
        if self.form.startswith("quadratic"):
            return memory, output + _quadratic(s, clock, state, terms)[..., None]
        if gains is None:
            gains = _gains(s, clock, (self.outputs, terms.shape[-1]), "time_weights")
            self.sow("intermediates", "gains", gains)
        return memory, output + _linear(gains, terms)


class ActionValue(nn.Module):
    """The two parts of a Q-function: the state's value, and the rate at which an action adds to it.

    A `quadratic` critic takes that rate to be a parabola in each action that opens downwards.
    """

    settings: NetworkSettings

    @nn.compact
    def __call__(self, features: Features, actions: jax.Array) -> tuple[jax.Array, jax.Array]:
        s, form, (clock, state, hints, _) = self.settings, self.settings.critic, features
        _, value = Network(s, form, name="value")((), features)
        # With a hint, actions are measured from the one that it suggests.
        excess, summary = actions + hints[..., :1].sum(-1, keepdims=True), summarise(features)
        summary = jnp.broadcast_to(summary, (*excess.shape[:-1], summary.shape[-1]))
        effect = _free_form(s, form, 1, jnp.concatenate([summary, jnp.arcsinh(excess)], -1))
        if _has_weights_over_time(form):
            terms = jnp.concatenate([state, hints], -1)
            shape = (actions.shape[-1], 1 + terms.shape[-1])
            weights = _gains(s, clock, shape, "parabola")
            slope, bend = _linear(weights[..., 1:], terms), nn.softplus(weights[..., 0])
            effect += (excess * (slope - bend * excess)).sum(-1, keepdims=True)
        return value[..., 0], effect[..., 0]


def _polynomial(settings: NetworkSettings, clock: jax.Array, x: jax.Array, scale: float) -> Any:
    """A constant and the products of `x`."""
    size = x.shape[-1]
    weights = _weights_over_time(settings, clock, (1, 1 + size**2), 0)[0][..., 0, :]
    matrix = weights[..., 1:].reshape(*clock.shape[:-1], size, size)
    return weights[..., 0] + scale * _bilinear(matrix, x, x)


class Level(nn.Module):
    """The part of a value that twins share, and that their difference therefore cannot teach."""

    settings: NetworkSettings

    @nn.compact
    def __call__(self, features: Features) -> jax.Array:
        return _polynomial(self.settings, features.clock, features.exogenous, QUADRATIC_SCALE)


class StateRate(nn.Module):
    """A quadratic in the state with the size of A."""

    settings: NetworkSettings

    @nn.compact
    def __call__(self, features: Features) -> jax.Array:
        terms = jnp.concatenate([features.state, features.hints], -1)
        return _polynomial(self.settings, features.clock, terms, 1.0)


class Expectile(nn.Module):
    """A function of the state with the size of A, in the critic's form."""

    settings: NetworkSettings

    @nn.compact
    def __call__(self, features: Features) -> jax.Array:
        _, output = Network(self.settings, self.settings.critic, name="state")((), features)
        return output[..., 0] / QUADRATIC_SCALE + Level(self.settings, name="level")(features)
