"""Actors with their critics: of the state, or of the state and the action."""

from typing import Any, Self

import jax
import jax.numpy as jnp

from brokerjax.networks.actors import Carry, StochasticActor, one_step
from brokerjax.networks.distributions import Gaussian
from brokerjax.networks.features import Features
from brokerjax.networks.modules import ActionValue, Level, Network


class Judged(StochasticActor):
    """What both kinds share: a unit, and a level for critics that are fitted to differences."""

    reward_scale: float = 1.0

    @property
    def value_unit(self) -> float:
        """The money that one unit of the critic's output stands for."""
        return (self.scales.money if self.settings.scale_outputs else 1.0) / self.reward_scale

    def with_fresh_level(self, key: jax.Array) -> Self:
        return self.including(level=Level(self.settings).init(key, self.blank_inputs()[1]))

    def level_output(self, features: Features) -> Any:
        if "level" not in self.weights:
            return 0.0
        return Level(self.settings).apply(self.weights["level"], features)


class ActorCritic(Judged):
    def with_fresh_critic(self, key: jax.Array) -> Self:
        carry, features = self.blank_inputs()
        network = Network(self.settings, self.settings.critic)
        return self.including(critic=network.init(key, carry.critic_memory, features))

    def critic_output(self, memory: Any, features: Features) -> tuple[Any, jax.Array]:
        network = Network(self.settings, self.settings.critic)
        return network.apply(self.weights["critic"], memory, features)  # type: ignore[return-value]

    def _next_critic_memory(self, memory: Any, features: Features) -> Any:
        return self.critic_output(memory, features)[0] if self.settings.lstm else memory

    def value(self, carry: Carry, observation: jax.Array) -> jax.Array:
        features = one_step(self.perceive(carry.books, observation)[1])
        _, output = self.critic_output(carry.critic_memory, features)
        return (output + self.level_output(features))[0] * self.value_unit


class ActorWithQ(Judged):
    """Q(x, a) = V(x) + interval × A(x, a), so that the action's part survives short steps.

    The split is from Tallec et al. 2019 (arXiv:1901.09732). There may be several critics.
    """

    interval: float = 1.0  # between decisions in training, as a share of the horizon

    def with_fresh_critics(self, key: jax.Array, count: int) -> Self:
        features, network = self.blank_inputs()[1], ActionValue(self.settings)
        fresh = [network.init(k, features, jnp.zeros((1, 1))) for k in jax.random.split(key, count)]
        return self.including(critic=fresh)

    def q_parts(
        self, features: Features, actions: jax.Array, critic: int = 0
    ) -> tuple[jax.Array, jax.Array]:
        """V and A. `actions` may have more leading axes than `features`."""
        weights = self.weights["critic"][critic]
        return ActionValue(self.settings).apply(weights, features, actions)  # type: ignore[return-value]

    def q_outputs(self, features: Features, actions: jax.Array) -> jax.Array:
        """Each critic's Q, less the level, on a new first axis."""
        parts = (self.q_parts(features, actions, i) for i in range(len(self.weights["critic"])))
        return jnp.stack([value + self.interval * effect for value, effect in parts])

    def effects_of_speeds(self, features: Features) -> jax.Array:
        """The first critic's A for each speed of the grid, on a new first axis."""
        grid = jnp.expand_dims(self.speeds, range(1, features.state.ndim))
        return self.q_parts(features, grid)[1]

    def executed(self, actions: jax.Array) -> jax.Array:
        return actions if self.limit is None else jnp.clip(actions, -self.limit, self.limit)

    def q_value(self, carry: Carry, observation: jax.Array, action: jax.Array) -> jax.Array:
        """The reward still expected if `action` is played for one step of the observed `dt`."""
        features = one_step(self.perceive(carry.books, observation)[1])
        own = self.choose((), features)[1]
        tried = self.executed(jnp.stack([own, jnp.zeros_like(own) + action / self.action_unit]))
        value, (own_effect, effect) = self.q_parts(features, tried)
        step = self._columns(observation)["dt"] / self.scales.horizon
        q = value + self.interval * own_effect + step * (effect - own_effect)
        return (q + self.level_output(features))[0] * self.value_unit

    def value(self, carry: Carry, observation: jax.Array) -> jax.Array:
        return self.q_value(carry, observation, self.act(carry, observation)[1])


class GreedyQ(ActorWithQ):
    """Has no actor: it plays the speed on its grid with the highest Q."""

    epsilon: jax.Array | float = 0.0

    def initialised(self, key: jax.Array) -> Self:
        return self

    def choose(
        self, memory: Any, features: Features, noise: jax.Array | None = None
    ) -> tuple[Any, jax.Array]:
        best = self.speeds[self.effects_of_speeds(features).argmax(0)]
        if noise is None:
            return memory, best
        # Inside (−1, 1) with probability ε, and uniform there.
        position = (2 * jax.scipy.special.ndtr(noise) - 1) / self.epsilon
        pick = jnp.floor((position + 1) / 2 * self.speed_count).astype(int)
        return memory, jnp.where(jnp.abs(position) < 1, self.speeds[pick], best)


class ConstrainedQ(ActorWithQ):
    """Plays the best of `speed_count` actions like the logged ones, each nudged by the actor."""

    perturbation: float = 0.0  # the largest nudge, in network units

    def initialised(self, key: jax.Array) -> Self:
        imitator = super().initialised(jax.random.fold_in(key, 2)).weights["actor"]
        return super().initialised(key).including(imitator=imitator, spread=jnp.zeros(()))

    def imitation(self, features: Features) -> Gaussian:
        imitator = self.including(actor=self.weights["imitator"]).replace(gains_now=None)
        _, centre = imitator.actor_output((), features)
        return Gaussian(centre, jnp.exp(self.weights["spread"]))

    def candidates(self, features: Features) -> jax.Array:
        """On a new first axis. Evenly spaced quantiles stand in for draws."""
        quantiles = jax.scipy.special.ndtri((jnp.arange(self.speed_count) + 0.5) / self.speed_count)
        noise = jnp.expand_dims(quantiles, range(1, features.state.ndim))
        likely = jax.lax.stop_gradient(self.imitation(features).draw(noise))
        wish = self.actor_output((), features)[1]
        return likely + self.perturbation * jnp.tanh((wish - likely) / self.perturbation)

    def choose(
        self, memory: Any, features: Features, noise: jax.Array | None = None
    ) -> tuple[Any, jax.Array]:
        candidates = self.candidates(features)
        best = self.q_parts(features, candidates)[1].argmax(0, keepdims=True)
        return memory, jnp.take_along_axis(candidates, best, 0)[0]
