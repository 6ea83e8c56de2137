"""Distributions: from what the networks propose to actions, in network units."""

from typing import TYPE_CHECKING, ClassVar

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.networks.actor import ActionSpace, Heads, Proposal

if TYPE_CHECKING:
    import distrax

# A network may move the log standard deviation this far from its schedule.
_LOG_STD_REACH = 3


def normal(centre: jax.Array, std: jax.Array) -> "distrax.Distribution":
    """A distribution of actions on the last axis."""
    import distrax  # takes most of a second, which merely acting is spared

    return distrax.Independent(distrax.Normal(centre, std), 1)


def on_first_axis(values: jax.Array, actions: jax.Array) -> jax.Array:
    """`values` on a new axis before all those of `actions`."""
    return jnp.expand_dims(values, range(1, actions.ndim + 1))


class Distribution(struct.PyTreeNode):
    """This one is deterministic: it plays the actor's output as it is."""

    can_sample: ClassVar[bool] = False
    jitter: ClassVar[float] = 0.0  # the standard deviation that `sample` adds to a draw
    spans_bounds: ClassVar[bool] = False  # whether its choices are laid out between the bounds

    def heads(self, actions: int) -> Heads:
        return Heads()

    def choose(self, proposal: Proposal, noise: jax.Array | None = None) -> jax.Array:
        """Standard normal `noise` makes it a draw, so that twins can share or oppose it."""
        return proposal.centre


class Jittered(Distribution):
    """For an agent that never explores, but whose saved policy offers `sample`."""

    can_sample: ClassVar[bool] = True
    jitter: ClassVar[float] = 1.0


class Gaussian(Distribution):
    """Around the actor's output, with a standard deviation that the agent sets."""

    log_std: jax.Array | float = 0.0
    can_sample: ClassVar[bool] = True

    def std(self, proposal: Proposal) -> jax.Array:
        return jnp.exp(self.log_std)

    def choose(self, proposal: Proposal, noise: jax.Array | None = None) -> jax.Array:
        return proposal.centre if noise is None else proposal.centre + noise * self.std(proposal)

    def law(self, proposal: Proposal) -> "distrax.Distribution":
        return normal(proposal.centre, self.std(proposal))

    def outcome(self, space: ActionSpace, actions: jax.Array) -> jax.Array:
        """The actions as values of the `law`."""
        return actions

    def log_prob_drawn(self, proposal: Proposal, noise: jax.Array) -> jax.Array:
        """Of the action that `noise` draws."""
        std = self.std(proposal)
        return normal(jnp.zeros_like(noise), std).log_prob(noise * std)


class StateGaussian(Gaussian):
    """A `shape` network moves the standard deviation."""

    def heads(self, actions: int) -> Heads:
        return Heads(shapes=actions)

    def std(self, proposal: Proposal) -> jax.Array:
        return jnp.exp(self.log_std + _LOG_STD_REACH * jnp.tanh(proposal.shape / _LOG_STD_REACH))


class Squashed(StateGaussian):
    """Bent to stay between the bounds where there are two, as in soft actor-critic."""

    spans_bounds: ClassVar[bool] = True

    def _squash(self, proposal: Proposal, noise: jax.Array | None) -> tuple[jax.Array, jax.Array]:
        """The action, and the log of the squash's slope there."""
        import distrax

        raw = super().choose(proposal, noise)
        if proposal.space.limits is None:
            return raw, jnp.zeros(())
        low, high = proposal.space.limits
        is_closed = jnp.isfinite(high - low)
        middle, half = jnp.where(is_closed, jnp.stack([high + low, high - low]) / 2, 1)
        share, log_slope = distrax.Tanh().forward_and_log_det((raw - middle) / half)
        return jnp.where(is_closed, middle + half * share, raw), (is_closed * log_slope).sum(-1)

    def choose(self, proposal: Proposal, noise: jax.Array | None = None) -> jax.Array:
        return self._squash(proposal, noise)[0]

    def log_prob_drawn(self, proposal: Proposal, noise: jax.Array) -> jax.Array:
        """Taken before the squash, since inverting tanh gives NaN at the bounds."""
        return super().log_prob_drawn(proposal, noise) - self._squash(proposal, noise)[1]


class Softmax(Gaussian):
    """A choice among `count` evenly spaced values of one action. Its policy plays their mean."""

    count: int = struct.field(pytree_node=False, default=2)
    spans_bounds: ClassVar[bool] = True

    def heads(self, actions: int) -> Heads:
        return Heads(shapes=self.count)

    def _logits(self, proposal: Proposal) -> jax.Array:
        # A bell around the actor's output tells the free logits that actions have an order.
        grid = proposal.space.grid(self.count)
        return (proposal.centre - grid / 2) * grid / jnp.exp(self.log_std) ** 2 + proposal.shape

    def choose(self, proposal: Proposal, noise: jax.Array | None = None) -> jax.Array:
        chances, grid = jax.nn.softmax(self._logits(proposal)), proposal.space.grid(self.count)
        if noise is None:
            return (chances * grid).sum(-1, keepdims=True)
        is_below = chances.cumsum(-1)[..., :-1] < jax.scipy.special.ndtr(noise)
        return grid[is_below.sum(-1, keepdims=True)]

    def law(self, proposal: Proposal) -> "distrax.Distribution":
        import distrax

        return distrax.Categorical(self._logits(proposal))

    def outcome(self, space: ActionSpace, actions: jax.Array) -> jax.Array:
        return jnp.abs(actions - space.grid(self.count)).argmin(-1)

    def log_prob_drawn(self, proposal: Proposal, noise: jax.Array) -> jax.Array:
        drawn = self.outcome(proposal.space, self.choose(proposal, noise))
        return self.law(proposal).log_prob(drawn)


class Greedy(Distribution):
    """Needs no actor: it plays the value of one action, on a grid, that has the highest Q."""

    count: int = struct.field(pytree_node=False)
    epsilon: jax.Array | float = 0.0
    can_sample: ClassVar[bool] = True
    spans_bounds: ClassVar[bool] = True

    def heads(self, actions: int) -> Heads:
        return Heads(centre=False)

    def choose(self, proposal: Proposal, noise: jax.Array | None = None) -> jax.Array:
        grid = proposal.space.grid(self.count)
        best = grid[proposal.effect_of(on_first_axis(grid, proposal.centre)).argmax(0), None]
        if noise is None:
            return best
        # `position` is inside (−1, 1) with probability ε, and uniform there.
        position = (2 * jax.scipy.special.ndtr(noise) - 1) / self.epsilon
        pick = jnp.floor((position + 1) / 2 * self.count).astype(int)
        return jnp.where(jnp.abs(position) < 1, grid[pick], best)


class Constrained(Distribution):
    """Plays the best of `count` actions like the logged ones, each nudged by the actor."""

    count: int = struct.field(pytree_node=False)
    perturbation: jax.Array | float  # the largest nudge
    can_sample: ClassVar[bool] = True  # though a draw is its usual action

    def heads(self, actions: int) -> Heads:
        return Heads(imitator=True)

    def candidates(self, proposal: Proposal) -> jax.Array:
        """On a new first axis. Evenly spaced quantiles stand in for draws."""
        quantiles = jax.scipy.special.ndtri((jnp.arange(self.count) + 0.5) / self.count)
        mean, std = jax.lax.stop_gradient((proposal.imitated, proposal.imitated_std))
        likely = mean + std * on_first_axis(quantiles, mean)
        return likely + self.perturbation * jnp.tanh((proposal.centre - likely) / self.perturbation)

    def choose(self, proposal: Proposal, noise: jax.Array | None = None) -> jax.Array:
        candidates = self.candidates(proposal)
        best = proposal.effect_of(candidates).argmax(0, keepdims=True)
        return jnp.take_along_axis(candidates, best[..., None], 0)[0]
