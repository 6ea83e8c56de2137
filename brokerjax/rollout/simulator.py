"""The market as a model-free learner meets it: actions in, observations and rewards out."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.game.dynamics import Game
from brokerjax.game.parameters import RewardForm
from brokerjax.game.rewards import ValueFunction
from brokerjax.rollout.episodes import play
from brokerjax.rollout.policy import Behaviour, Policy
from brokerjax.rollout.randomness import draw_shocks


class Experience(NamedTuple):
    """All that a learner may learn from, [steps, paths, ...]."""

    observations: jax.Array
    carries: Any
    actions: jax.Array  # as proposed, before the market clipped them
    rewards: jax.Array
    mirrored_observations: jax.Array | None


class Trades(NamedTuple):
    """True states and executed actions. Agents hand these back unread, to be priced."""

    x: jax.Array
    actions: jax.Array


class Simulator:
    """Plays episodes of a game that it does not show."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self.steps = game.parameters.steps

    def explore(
        self,
        policy: Policy,
        behaviour: Behaviour | None,
        noise: jax.Array,
        key: jax.Array,
        reward: RewardForm = "terminal",
        paired: bool = False,
        mirror: bool = False,
        potential: ValueFunction | None = None,
    ) -> tuple[Experience, Trades]:
        """Play a fresh episode for each column of `noise`, [steps, columns].

        If `paired`, each also gets a twin with the same market shocks and the opposite noise.
        The twins make up the second half of the paths. With `mirror`, every step is also replayed
        with the opposite shock, which doubles the transitions used.
        """
        shocks = draw_shocks(key, jnp.arange(noise.shape[1]), self.steps)
        if paired:
            shocks, noise = jnp.tile(shocks, 2), jnp.concatenate([noise, -noise], axis=1)
        episodes = play(self._game, policy, shocks, behaviour, noise)
        experience = Experience(
            episodes.observations,
            episodes.carries,
            episodes.proposed_actions,
            episodes.rewards(reward, self._game.parameters, potential),
            episodes.mirrored_observations if mirror else None,
        )
        return jax.lax.stop_gradient(experience), Trades(episodes.x, episodes.outcomes.action)


def twin_difference(values: jax.Array) -> jax.Array:
    """Each path's value less its twin's, for paths on the last axis."""
    return values - jnp.roll(values, values.shape[-1] // 2, axis=-1)
