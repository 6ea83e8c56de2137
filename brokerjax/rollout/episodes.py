"""The simulator's one loop: play whole episodes and record them."""

from functools import partial
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp

from brokerjax.game.dynamics import Game, Outcome, State, initial_state, shock_count, step
from brokerjax.game.observation import observe
from brokerjax.game.parameters import GameParameters, RewardForm
from brokerjax.game.rewards import ValueFunction, shaping, training_reward
from brokerjax.rollout.policy import Behaviour, Policy


class Episodes(NamedTuple):
    """A record of play. Under `jit`, a part that nobody reads is never computed."""

    observations: jax.Array  # these three are [decisions, paths, ...]
    carries: Any
    proposed_actions: jax.Array
    states: State  # these two are [steps, ...]
    outcomes: Outcome
    final_state: State

    @property
    def x(self) -> jax.Array:
        """The state variables, [5, steps, paths]."""
        return jnp.moveaxis(self.states.x, 1, 0)

    def rewards(
        self, form: RewardForm, parameters: GameParameters, potential: ValueFunction | None = None
    ) -> jax.Array:
        is_last = jnp.arange(parameters.steps)[:, None] == parameters.steps - 1
        rewards = training_reward(form, parameters, self.x, self.outcomes, is_last)
        return rewards if potential is None else rewards + shaping(potential, self.x)


def _hold(
    parameters: GameParameters, state: State, action: jax.Array, gains: jax.Array, shocks: jax.Array
) -> tuple[State, State]:
    """Trade at one speed for a step a row. Returns the state after them, and before each."""

    def one_step(state: State, row: tuple[jax.Array, jax.Array]) -> tuple[State, State]:
        return step(parameters, row[0], state, action, row[1])[0], state

    return jax.lax.scan(one_step, state, (gains, shocks), unroll=len(gains) == 1)


def _by_decision(rows: jax.Array, hold: int) -> jax.Array:
    return rows.reshape(-1, hold, *rows.shape[1:])


def _by_step(
    game: Game, held: State, actions: jax.Array, shocks: jax.Array
) -> tuple[State, Outcome]:
    # Only the state has to advance step by step; the rest is cheaper for all steps at once.
    states = jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2), held)
    actions = jnp.repeat(actions, len(shocks) // len(actions), axis=0)
    _, outcomes = jax.vmap(partial(step, game.parameters))(
        game.informed_gains, states, actions, shocks
    )
    return states, outcomes


def play(
    game: Game,
    policy: Policy,
    shocks: jax.Array,
    behaviour: Behaviour | None = None,
    noise: Any = None,
    hold: int = 1,
) -> Episodes:
    """Play one episode for each path of `shocks` (the last axis), deciding every `hold` steps.

    The policy's own action is played, unless a `behaviour` turns each decision's slice of `noise`
    into another one.
    """
    parameters, paths = game.parameters, shocks.shape[-1]
    chex.assert_shape(shocks, (parameters.steps, shock_count(parameters), paths))
    see = partial(observe, policy.observation_names, parameters)
    numbers = jnp.arange(0, parameters.steps, hold)

    def decide(now: tuple[State, Any], row: tuple[Any, ...]) -> tuple[Any, Any]:
        (state, carry), (number, gains, held_shocks, own_noise) = now, row
        if behaviour is None:
            next_carry, action = policy.act(carry, see(number, state))
        else:
            next_carry, action = behaviour(carry, see(number, state), own_noise)
        chex.assert_shape(action, (paths,))
        next_state, held = _hold(parameters, state, action, gains, held_shocks)
        return (next_state, next_carry), (held, carry, action)

    start = (initial_state(parameters, (paths,), shocks[0]), policy.initial_carry(paths))
    rows = (numbers, _by_decision(game.informed_gains, hold), _by_decision(shocks, hold), noise)
    (final_state, _), (held, carries, actions) = jax.lax.scan(decide, start, rows)
    observations = jax.vmap(see)(numbers, jax.tree.map(lambda leaf: leaf[:, 0], held))
    return Episodes(
        observations, carries, actions, *_by_step(game, held, actions, shocks), final_state
    )


def replay_decisions(
    game: Game, names: tuple[str, ...], episodes: Episodes, shocks: jax.Array
) -> Episodes:
    """Every decision of `episodes` taken again from where it was taken, under other `shocks`.

    The `observations` of the result are those that follow each decision.
    """
    parameters, actions = game.parameters, episodes.proposed_actions
    hold = parameters.steps // len(actions)
    ends, held = jax.vmap(partial(_hold, parameters))(
        jax.tree.map(lambda leaf: leaf[::hold], episodes.states),
        actions,
        _by_decision(game.informed_gains, hold),
        _by_decision(shocks, hold),
    )
    numbers = jnp.arange(hold, parameters.steps + 1, hold)
    states, outcomes = _by_step(game, held, actions, shocks)
    observations = jax.vmap(partial(observe, names, parameters))(numbers, ends)
    return episodes._replace(observations=observations, states=states, outcomes=outcomes)
