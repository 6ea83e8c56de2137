"""The game as a learner meets it: actions in, observations and rewards out."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.game.base import RewardForm
from brokerjax.game.dynamics import Dynamics
from brokerjax.rollout.engines import PLAIN, Engine
from brokerjax.rollout.episodes import Episodes, play, replay_decisions
from brokerjax.rollout.newton import Effort
from brokerjax.rollout.policy import Decider, Policy
from brokerjax.rollout.randomness import game_shocks
from brokerjax.settings import PyTree


class Experience(NamedTuple):
    """All that a model-free learner may learn from, [decisions, paths, ...]."""

    observations: jax.Array
    carries: PyTree
    actions: jax.Array  # as proposed, before the game clipped them
    rewards: jax.Array
    mirrored_observations: jax.Array | None  # after each decision, under the opposite shocks


class Trades(NamedTuple):
    """True states and executed actions, with paths last. Agents hand these back to be priced."""

    x: jax.Array  # [steps, variables, paths]
    actions: jax.Array  # [steps, actions, paths]
    effort: Effort | None = None  # of the parallel engine

    @classmethod
    def of(cls, episodes: Episodes) -> "Trades":
        return cls(episodes.states.x, episodes.outcomes.action.mT, episodes.effort)


class Simulator:
    """Plays episodes of a game that it does not show."""

    def __init__(
        self, dynamics: Dynamics, engine: Engine = PLAIN, wanted: jax.Array | bool = True
    ) -> None:
        self._dynamics, self._engine = dynamics, engine
        self._play = partial(play, engine=engine, wanted=wanted)
        self.steps: int = dynamics.game.steps

    def explore(
        self,
        policy: Policy,
        noise: jax.Array,
        key: jax.Array,
        *,
        reward: RewardForm = "terminal",
        paired: bool = False,
        mirror: bool = False,
        potential: PyTree = None,
        decider: Decider | None = None,
    ) -> tuple[Experience, Trades]:
        """Play fresh episodes, exploring with `noise` of shape [decisions, paths, actions].

        Actions are held between decisions. If `paired`, the second half of the paths are twins of
        the first: they meet the same shocks. With `mirror`, every decision is also replayed under
        the opposite shocks, which doubles the transitions used.
        """
        dynamics, (decisions, paths, _) = self._dynamics, noise.shape
        hold, copies = self.steps // decisions, 2 if paired else 1
        shocks = jnp.tile(game_shocks(dynamics, key, jnp.arange(paths // copies)), copies)
        episodes = self._play(dynamics, policy, shocks, noise, decider=decider, hold=hold)
        rewards, mirrored_observations = episodes.rewards(reward, potential), None
        if mirror:
            mirrored = replay_decisions(dynamics, policy.observation_names, episodes, -shocks)
            rewards += (mirrored.rewards(reward) - episodes.rewards(reward)) / 2
            mirrored_observations = mirrored.observations
        experience = Experience(
            episodes.observations,
            episodes.carries,
            episodes.proposed_actions,
            rewards.reshape(decisions, hold, paths).sum(1),
            mirrored_observations,
        )
        return jax.lax.stop_gradient(experience), Trades.of(episodes)

    def payoffs(self, policy: Policy, key: jax.Array, paths: int) -> jax.Array:
        """Of the policy as it acts. The same key gives the same paths."""
        shocks = game_shocks(self._dynamics, key, jnp.arange(paths))
        episodes = self._play(self._dynamics, policy, shocks)
        return jax.lax.stop_gradient(episodes.rewards().sum(0))

    def differentiable_payoffs(
        self,
        policy: Policy,
        key: jax.Array,
        paths: int,
        decisions: int,
        noise: jax.Array | None = None,
    ) -> tuple[jax.Array, Trades]:
        """Payoffs through which gradients flow. An agent that calls this uses the model."""
        shocks = game_shocks(self._dynamics, key, jnp.arange(paths))
        engine, hold = self._engine._replace(is_differentiable=True), self.steps // decisions
        episodes = self._play(self._dynamics, policy, shocks, noise, hold=hold, engine=engine)
        return episodes.rewards().sum(0), Trades.of(episodes)


def twin_difference(values: jax.Array, axis: int = -1) -> jax.Array:
    """Each path's value less its twin's, for paths on that axis."""
    return values - jnp.roll(values, values.shape[axis] // 2, axis)
