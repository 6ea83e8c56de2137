"""The networks behind actors and critics."""

import math
from typing import Any

import flax.errors
import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.custom_batching import sequential_vmap

from brokerjax.compute.algebra import matrix_times_vector
from brokerjax.compute.devices import full_precision
from brokerjax.compute.layers import Dense
from brokerjax.errors import InputError
from brokerjax.networks.encoder import Features, progress
from brokerjax.networks.settings import NetworkSettings
from brokerjax.settings import PyTree
from brokerjax.user_code import resolve

# Typical sizes of a term relative to its inputs. They set how fast each term learns.
QUADRATIC_SCALE = 1 / 8
WEIGHT_RATE, GROWTH_RATE = 8, 14
ACTOR_GAIN, CRITIC_GAIN = 0.01, 1.0  # of an orthogonal output layer, as in Stable-Baselines3
REMEMBERED_FEATURES = 2
Memory = tuple[jax.Array, ...]  # an LSTM's, or empty


def apply(network: nn.Module, weights: PyTree, *inputs: PyTree) -> PyTree:
    fixed = jax.lax.stop_gradient({kind: own for kind, own in weights.items() if kind != "params"})
    with jax.default_matmul_precision(full_precision()):
        return network.apply(weights | fixed, *inputs)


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
            inputs = activation(Dense(width, hidden)(inputs))
        return Dense(self.outputs, last)(inputs)


class Spline(nn.Module):
    """Cubic splines over time that start at zero. Each knot learns from its own moments alone."""

    outputs: int
    knots: int

    @nn.compact
    def __call__(self, clock: jax.Array) -> jax.Array:
        gaps = jnp.abs(progress(clock) * (self.knots - 1) - jnp.arange(self.knots))
        basis = jnp.where(
            gaps < 1, 2 / 3 - gaps**2 + gaps**3 / 2, jnp.maximum(2 - gaps, 0) ** 3 / 6
        )
        others = [basis * clock[..., i, None] for i in range(2, clock.shape[-1])]
        dense = nn.Dense(self.outputs, use_bias=False, kernel_init=nn.initializers.zeros)
        return dense(jnp.concatenate([basis, *others], -1))


def _users_output(reference: str, outputs: int, inputs: jax.Array) -> jax.Array:
    kind = resolve(reference)
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise InputError(f"{reference} should be a subclass of flax.linen.Module.")
    try:
        output = jnp.asarray(kind(outputs=outputs, name="own")(inputs))
    except flax.errors.InvalidRngError:
        raise InputError(
            f"{reference} draws random numbers, but a network must give one output for one input. "
            "Remove its dropout, or give that deterministic=True."
        ) from None
    except flax.errors.ModifyScopeVariableError:
        raise InputError(
            f"{reference} changes its own variables, but only `params` learn here. For batch "
            "normalisation, use nn.LayerNorm or use_running_average=True."
        ) from None
    except Exception as error:
        raise InputError(f"{reference}(outputs={outputs})(inputs) raised {error!r}.") from error
    if output.shape != (expected := (*inputs.shape[:-1], outputs)):
        raise InputError(f"{reference} returns shape {output.shape}, not {expected}.")
    return output


def _free_form(
    settings: NetworkSettings, form: str, outputs: int, inputs: jax.Array, gain: float = CRITIC_GAIN
) -> jax.Array | float:
    """The part of a network that assumes nothing about its inputs."""
    if ":" in form:
        return _users_output(form, outputs, inputs)
    if not form.endswith("mlp"):
        return 0.0
    output = Perceptron(settings, outputs, gain, name="mlp")(inputs)
    shares = {"gains+mlp": settings.actor_mlp_share, "quadratic+mlp": settings.critic_mlp_share}
    return shares.get(form, 1) * output


def _has_weights_over_time(form: str) -> bool:
    return form != "mlp" and ":" not in form


def _weights_over_time(
    settings: NetworkSettings,
    clock: jax.Array,
    shape: tuple[int, int],
    growths: int,
    name: str = "time_weights",
) -> tuple[jax.Array, jax.Array]:
    """Weights f(t), and some exponents g(t) by which they can learn to span several orders.

    Without `splines`, f is a network and g is zero.
    """
    size = math.prod(shape)
    if not settings.splines:
        weights = Perceptron(settings, size, name=name)(clock)
        return weights.reshape(*clock.shape[:-1], *shape), jnp.zeros((*clock.shape[:-1], growths))
    spline = Spline(size + growths, settings.knots, name=name)
    weights, growth = jnp.split(spline(clock), [size], -1)
    return WEIGHT_RATE * weights.reshape(*clock.shape[:-1], *shape), GROWTH_RATE * growth


def _gains(
    settings: NetworkSettings, clock: jax.Array, shape: tuple[int, int], name: str
) -> jax.Array:
    weights, growth = _weights_over_time(settings, clock, shape, math.prod(shape), name)
    return weights * jnp.exp(growth).reshape(weights.shape)


def _bilinear(weights: jax.Array, left: jax.Array, right: jax.Array) -> jax.Array:
    return (left * matrix_times_vector(weights, right)).sum(-1)


def _quadratic(
    settings: NetworkSettings, clock: jax.Array, left: jax.Array, right: jax.Array
) -> jax.Array:
    """leftᵀ W(t) right, where `right` begins with `left`. Each input has one exponent g(t)."""
    shape = (left.shape[-1], right.shape[-1])
    weights, growth = _weights_over_time(settings, clock, shape, shape[1])
    roots = jnp.exp(growth / 2)
    weights *= QUADRATIC_SCALE * roots[..., : shape[0], None] * roots[..., None, :]
    return _bilinear(weights, left, right)


def initial_memory(settings: NetworkSettings, paths: int) -> Memory:
    return (jnp.zeros((paths, settings.lstm)),) * 2 if settings.lstm else ()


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
    def __call__(self, memory: Memory, features: Features) -> tuple[Memory, jax.Array]:
        s, summary = self.settings, features.summary
        if s.lstm:
            scanned: Any = nn.scan(
                nn.OptimizedLSTMCell, variable_broadcast="params", split_rngs={"params": False}
            )
            cell = scanned(s.lstm, recurrent_kernel_init=_orthogonal(1), name="lstm")
            memory, summary = cell(memory, summary)
        output = _free_form(s, self.form, self.outputs, summary, self.output_gain)
        if not _has_weights_over_time(self.form):
            return memory, jnp.asarray(output)
        if s.lstm:
            remembered = nn.Dense(REMEMBERED_FEATURES, name="remembered")(summary)
            features = features.replace(state=jnp.concatenate([features.state, remembered], -1))
        clock, terms = features.clock, features.terms
        if self.form.startswith("quadratic"):
            return memory, output + _quadratic(s, clock, features.state, terms)[..., None]
        gains = _gains(s, clock, (self.outputs, terms.shape[-1]), "time_weights")
        return memory, output + matrix_times_vector(gains, terms)


class ActionValue(nn.Module):
    """The two parts of a Q-function: the state's value, and the rate at which an action adds to it.

    A `quadratic` critic takes that rate to be a parabola in each action that opens downwards.
    """

    settings: NetworkSettings

    @nn.compact
    def __call__(self, features: Features, actions: jax.Array) -> tuple[jax.Array, jax.Array]:
        s, form, summary = self.settings, self.settings.critic, features.summary
        _, value = Network(s, form, name="value")((), features)
        excess = actions - features.action_origin
        summary = jnp.broadcast_to(summary, (*excess.shape[:-1], summary.shape[-1]))
        effect = _free_form(s, form, 1, jnp.concatenate([summary, jnp.arcsinh(excess)], -1))
        if _has_weights_over_time(form):
            shape = (actions.shape[-1], 1 + features.terms.shape[-1])
            weights = _gains(s, features.clock, shape, "parabola")
            slope = matrix_times_vector(weights[..., 1:], features.terms)
            bend = nn.softplus(weights[..., 0])
            effect += (excess * (slope - bend * excess)).sum(-1, keepdims=True)
        return value[..., 0], jnp.asarray(effect)[..., 0]


def _polynomial(
    settings: NetworkSettings, clock: jax.Array, x: jax.Array, scale: float
) -> jax.Array:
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
    """A quadratic in the state, scaled like a Q-function's rate A rather than like a value."""

    settings: NetworkSettings

    @nn.compact
    def __call__(self, features: Features) -> jax.Array:
        return _polynomial(self.settings, features.clock, features.terms, 1.0)


class Expectile(nn.Module):
    """A function of the state in the critic's form, scaled like a Q-function's rate A."""

    settings: NetworkSettings

    @nn.compact
    def __call__(self, features: Features) -> jax.Array:
        _, output = Network(self.settings, self.settings.critic, name="state")((), features)
        return output[..., 0] / QUADRATIC_SCALE + Level(self.settings, name="level")(features)
