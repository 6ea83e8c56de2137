"""The market as a learner meets it: actions in, observations and rewards out."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.game.dynamics import Game
from brokerjax.game.parameters import RewardForm
from brokerjax.game.rewards import ValueFunction
from brokerjax.rollout.episodes import PLAIN, Engine, play, replay_decisions
from brokerjax.rollout.newton import Effort
from brokerjax.rollout.policy import Behaviour, Policy
from brokerjax.rollout.randomness import market_shocks


class Experience(NamedTuple):
    """All that a model-free learner may learn from, [decisions, paths, ...]."""

    observations: jax.Array
    carries: Any
    actions: jax.Array  # as proposed, before the market clipped them
    rewards: jax.Array
    mirrored_observations: jax.Array | None  # after each decision, under the opposite shocks


class Trades(NamedTuple):
    """True states and executed actions. Agents hand these back unread, to be priced."""

    x: jax.Array  # [5, steps, paths]
    actions: jax.Array
    effort: Effort | None = None  # of the parallel engine


class Simulator:
    """Plays episodes of a game that it does not show."""

    def __init__(self, game: Game, engine: Engine = PLAIN, wanted: jax.Array | bool = True) -> None:
        self._game, self._engine, self._wanted = game, engine, wanted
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
        """Play a fresh episode for each column of `noise`, with a decision for each row.

        The policy explores, unless a `behaviour` decides for it. Actions are held between
        decisions. If `paired`, the second half of the paths are twins of the first: they meet the
        same market shocks. With `mirror`, every decision is also replayed under the opposite
        shocks, which doubles the transitions used.
        """
        game, (decisions, paths) = self._game, noise.shape
        hold, copies = self.steps // decisions, 2 if paired else 1
        shocks = jnp.tile(market_shocks(game.parameters, key, jnp.arange(paths // copies)), copies)
        episodes = play(game, policy, shocks, behaviour, noise, hold, self._engine, self._wanted)
        mirrored = replay_decisions(game, policy.observation_names, episodes, -shocks)
        rewards = episodes.rewards(reward, game.parameters, potential)
        if mirror and hold > 1:  # a single step's reward does not depend on its shock
            own, other = (e.rewards(reward, game.parameters) for e in (episodes, mirrored))
            rewards += (other - own) / 2
        experience = Experience(
            episodes.observations,
            episodes.carries,
            episodes.proposed_actions,
            rewards.reshape(decisions, hold, paths).sum(1),
            mirrored.observations if mirror else None,
        )
        trades = Trades(episodes.x, episodes.outcomes.action, episodes.effort)
        return jax.lax.stop_gradient(experience), trades

    def differentiable_payoffs(
        self, policy: Policy, key: jax.Array, paths: int, decisions: int
    ) -> tuple[jax.Array, Trades]:
        """Payoffs through which gradients flow. An agent that calls this uses the model."""
        shocks = market_shocks(self._game.parameters, key, jnp.arange(paths))
        episodes = play(
            self._game, policy, shocks, hold=self.steps // decisions, engine=self._engine
        )
        payoffs = episodes.rewards("terminal", self._game.parameters).sum(0)
        return payoffs, Trades(episodes.x, episodes.outcomes.action)


def twin_difference(values: jax.Array) -> jax.Array:
    """Each path's value less its twin's, for paths on the last axis."""
    return values - jnp.roll(values, values.shape[-1] // 2, axis=-1)
