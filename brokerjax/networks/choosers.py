"""The ways in which a policy spreads and picks its actions, in network units."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.networks.encoder import Features
from brokerjax.networks.modules import Memory, Perceptron, summarise
from brokerjax.networks.policy import Chooser, NetworkPolicy, Weights

# A network may move the log standard deviation this far from its schedule.
_LOG_STD_REACH = 3


def normal(centre: Any, std: Any) -> Any:
    """A distribution of actions on the last axis."""
    import distrax  # takes most of a second, which merely acting is spared

    return distrax.Independent(distrax.Normal(centre, std), 1)


def _shape_output(policy: NetworkPolicy, features: Features, count: int) -> Any:
    return Perceptron(policy.settings, count).apply(policy.weights["shape"], summarise(features))


def _fresh_shape(policy: NetworkPolicy, key: jax.Array, count: int) -> Weights:
    inputs, network = summarise(policy.example_inputs()[1]), Perceptron(policy.settings, count)
    return {"shape": network.init(jax.random.fold_in(key, 1), inputs)}


class Gaussian(Chooser):
    """Around the actor's output, with a standard deviation that the agent sets."""

    log_std: jax.Array | float = 0.0

    @property
    def can_sample(self) -> bool:
        return True

    def std(self, policy: NetworkPolicy, features: Features) -> jax.Array:
        return jnp.exp(self.log_std)

    def choose(
        self, policy: NetworkPolicy, memory: Memory, features: Features, noise: jax.Array | None
    ) -> tuple[Memory, jax.Array]:
        memory, centre = policy.actor_output(memory, features)
        return memory, centre if noise is None else centre + noise * self.std(policy, features)

    def distribution(self, policy: NetworkPolicy, memory: Memory, features: Features) -> Any:
        return normal(policy.actor_output(memory, features)[1], self.std(policy, features))

    def outcome(self, policy: NetworkPolicy, actions: jax.Array) -> jax.Array:
        """The actions as values of `distribution`."""
        return actions

    def log_prob_played(
        self,
        policy: NetworkPolicy,
        memory: Memory,
        features: Features,
        actions: jax.Array,
        noise: Any,
    ) -> jax.Array:
        """Known from the noise, without running the actor again."""
        std = self.std(policy, features)
        return normal(jnp.zeros_like(noise), std).log_prob(noise * std)


class StateGaussian(Gaussian):
    """A `shape` network moves the standard deviation."""

    def fresh(self, policy: NetworkPolicy, key: jax.Array) -> Weights:
        return super().fresh(policy, key) | _fresh_shape(policy, key, len(policy.action_unit))

    def std(self, policy: NetworkPolicy, features: Features) -> jax.Array:
        shape = _shape_output(policy, features, len(policy.action_unit))
        return jnp.exp(self.log_std + _LOG_STD_REACH * jnp.tanh(shape / _LOG_STD_REACH))


class Squashed(StateGaussian):
    """Bent to stay between the bounds where there are two, as in soft actor-critic."""

    @property
    def spans_bounds(self) -> bool:
        return True

    @staticmethod
    def _squash(policy: NetworkPolicy, raw: jax.Array) -> tuple[jax.Array, Any]:
        import distrax

        if policy.limits is None:
            return raw, 0.0
        low, high = policy.limits
        is_closed = jnp.isfinite(high - low)
        middle, half = jnp.where(is_closed, jnp.stack([high + low, high - low]) / 2, 1)
        share, log_slope = distrax.Tanh().forward_and_log_det((raw - middle) / half)
        return jnp.where(is_closed, middle + half * share, raw), (is_closed * log_slope).sum(-1)

    def choose(
        self, policy: NetworkPolicy, memory: Memory, features: Features, noise: jax.Array | None
    ) -> tuple[Memory, jax.Array]:
        memory, raw = super().choose(policy, memory, features, noise)
        return memory, self._squash(policy, raw)[0]

    def draw_with_log_prob(
        self, policy: NetworkPolicy, features: Features, noise: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """Taken before the squash, since inverting tanh gives NaN at the bounds."""
        inner = self.distribution(policy, (), features)
        raw = inner.mean() + noise * inner.stddev()
        action, log_slope = self._squash(policy, raw)
        return action, inner.log_prob(raw) - log_slope


class Softmax(Gaussian):
    """A choice among `count` evenly spaced values of one action. Its policy plays their mean."""

    count: int = struct.field(pytree_node=False, default=2)

    @property
    def spans_bounds(self) -> bool:
        return True

    def fresh(self, policy: NetworkPolicy, key: jax.Array) -> Weights:
        return super().fresh(policy, key) | _fresh_shape(policy, key, self.count)

    def _logits(
        self, policy: NetworkPolicy, memory: Memory, features: Features
    ) -> tuple[Memory, jax.Array]:
        (memory, centre), grid = policy.actor_output(memory, features), policy.grid(self.count)
        # A bell around the actor's output tells the free logits that actions have an order.
        bell = (centre - grid / 2) * grid / jnp.exp(self.log_std) ** 2
        return memory, bell + _shape_output(policy, features, self.count)

    def choose(
        self, policy: NetworkPolicy, memory: Memory, features: Features, noise: jax.Array | None
    ) -> tuple[Memory, jax.Array]:
        (memory, logits), grid = self._logits(policy, memory, features), policy.grid(self.count)
        chances = jax.nn.softmax(logits)
        if noise is None:
            return memory, (chances * grid).sum(-1, keepdims=True)
        is_below = chances.cumsum(-1)[..., :-1] < jax.scipy.special.ndtr(noise)
        return memory, grid[is_below.sum(-1, keepdims=True)]

    def distribution(self, policy: NetworkPolicy, memory: Memory, features: Features) -> Any:
        import distrax

        return distrax.Categorical(self._logits(policy, memory, features)[1])

    def outcome(self, policy: NetworkPolicy, actions: jax.Array) -> jax.Array:
        return jnp.abs(actions - policy.grid(self.count)).argmin(-1)

    def log_prob_played(
        self,
        policy: NetworkPolicy,
        memory: Memory,
        features: Features,
        actions: jax.Array,
        noise: Any,
    ) -> jax.Array:
        each_alone = jax.tree.map(lambda group: group[None], features)
        distribution = self.distribution(policy, memory, each_alone)
        return distribution.log_prob(self.outcome(policy, actions)[None])[0]


class Greedy(Chooser):
    """Needs no actor: it plays the value of one action, on a grid, that has the highest Q."""

    count: int = struct.field(pytree_node=False)
    epsilon: jax.Array | float = 0.0

    @property
    def can_sample(self) -> bool:
        return True

    @property
    def spans_bounds(self) -> bool:
        return True

    def fresh(self, policy: NetworkPolicy, key: jax.Array) -> Weights:
        return {}

    def choose(
        self, policy: NetworkPolicy, memory: Memory, features: Features, noise: jax.Array | None
    ) -> tuple[Memory, jax.Array]:
        grid = policy.grid(self.count)
        best = grid[policy.critic.effects_on_grid(policy, features, self.count).argmax(0), None]
        if noise is None:
            return memory, best
        # Inside (−1, 1) with probability ε, and uniform there.
        position = (2 * jax.scipy.special.ndtr(noise) - 1) / self.epsilon
        pick = jnp.floor((position + 1) / 2 * self.count).astype(int)
        return memory, jnp.where(jnp.abs(position) < 1, grid[pick], best)


class Constrained(Chooser):
    """Plays the best of `count` actions like the logged ones, each nudged by the actor."""

    count: int = struct.field(pytree_node=False)
    perturbation: jax.Array | float  # the largest nudge

    def fresh(self, policy: NetworkPolicy, key: jax.Array) -> Weights:
        imitator = super().fresh(policy, jax.random.fold_in(key, 2))["actor"]
        return super().fresh(policy, key) | {"imitator": imitator, "spread": jnp.zeros(())}

    def imitation(self, policy: NetworkPolicy, features: Features) -> tuple[Any, jax.Array]:
        """The mean and standard deviation of the logged actions."""
        centre = policy.actor.apply(policy.weights["imitator"], (), features)[1]
        return centre, jnp.exp(policy.weights["spread"])

    def candidates(self, policy: NetworkPolicy, features: Features) -> jax.Array:
        """On a new first axis. Evenly spaced quantiles stand in for draws."""
        quantiles = jax.scipy.special.ndtri((jnp.arange(self.count) + 0.5) / self.count)
        centre, std = jax.lax.stop_gradient(self.imitation(policy, features))
        likely = centre + std * jnp.expand_dims(quantiles, range(1, centre.ndim + 1))
        wish = policy.actor_output((), features)[1]
        return likely + self.perturbation * jnp.tanh((wish - likely) / self.perturbation)

    def choose(
        self, policy: NetworkPolicy, memory: Memory, features: Features, noise: jax.Array | None
    ) -> tuple[Memory, jax.Array]:
        candidates = self.candidates(policy, features)
        best = policy.critic.parts(policy, features, candidates)[1].argmax(0, keepdims=True)
        return memory, jnp.take_along_axis(candidates, best[..., None], 0)[0]
