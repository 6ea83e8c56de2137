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
from brokerjax.pytrees import take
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


class Engine(NamedTuple):
    """How the loop over steps is run. It changes nothing but speed and rounding."""

    unroll: int = 1
    fused: bool = False


PLAIN = Engine()


def _hold(
    parameters: GameParameters, state: State, action: jax.Array, gains: jax.Array, shocks: jax.Array
) -> tuple[State, State]:
    """Trade at one speed for a step a row. Returns the state after them, and before each."""

    def one_step(state: State, row: tuple[jax.Array, jax.Array]) -> tuple[State, State]:
        return step(parameters, row[0], state, action, row[1])[0], state

    return jax.lax.scan(one_step, state, (gains, shocks), unroll=len(gains) == 1)


def _by_decision(rows: jax.Array, hold: int) -> jax.Array:
    return rows.reshape(-1, hold, *rows.shape[1:])


def _by_step(held: State) -> State:
    return jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2), held)


def _outcomes(game: Game, states: State, actions: jax.Array, shocks: jax.Array) -> Outcome:
    # Only the state has to advance step by step; the rest is cheaper for all steps at once.
    actions = jnp.repeat(actions, len(shocks) // len(actions), axis=0)
    return jax.vmap(partial(step, game.parameters))(game.informed_gains, states, actions, shocks)[1]


def play(
    game: Game,
    policy: Policy,
    shocks: jax.Array,
    behaviour: Behaviour | None = None,
    noise: Any = None,
    hold: int = 1,
    engine: Engine = PLAIN,
) -> Episodes:
    """Play one episode for each path of `shocks` (the last axis), deciding every `hold` steps.

    The policy acts, or given `noise` explores with each decision's slice of it. A `behaviour`
    decides in its place.
    """
    parameters, paths = game.parameters, shocks.shape[-1]
    chex.assert_shape(shocks, (parameters.steps, shock_count(parameters), paths))
    see = partial(observe, policy.observation_names, parameters)
    numbers = jnp.arange(0, parameters.steps, hold)
    player: Any = policy
    timetable = player.timetable(len(numbers)) if hasattr(player, "timetable") else None

    def decide(now: tuple[State, Any], row: tuple[Any, ...]) -> tuple[Any, Any]:
        (state, carry), (number, gains, held_shocks, own_noise, own_gains) = now, row
        actor = player if own_gains is None else player.replace(gains_now=own_gains)
        if behaviour is None and noise is None:
            next_carry, action = actor.act(carry, see(number, state))
        else:
            next_carry, action = (behaviour or actor.explore)(carry, see(number, state), own_noise)
        chex.assert_shape(action, (paths,))
        next_state, held = _hold(parameters, state, action, gains, held_shocks)
        return (next_state, next_carry), (held, carry, action)

    start, carries = initial_state(parameters, (paths,), shocks[0]), policy.initial_carry(paths)
    if engine.fused:
        from brokerjax.rollout.fused import play_fused  # Pallas is slow to import

        visited, actions = play_fused(game, player.for_kernel(timetable), start, shocks, noise)
        states, final_state = take(visited, slice(-1)), take(visited, -1)
    else:
        market = (_by_decision(game.informed_gains, hold), _by_decision(shocks, hold))
        rows = (numbers, *market, noise, timetable)
        (final_state, _), (held, carries, actions) = jax.lax.scan(
            decide, (start, carries), rows, unroll=engine.unroll
        )
        states = _by_step(held)
    observations = jax.vmap(see)(numbers, take(states, slice(None, None, hold)))
    outcomes = _outcomes(game, states, actions, shocks)
    return Episodes(observations, carries, actions, states, outcomes, final_state)


def replay_decisions(
    game: Game, names: tuple[str, ...], episodes: Episodes, shocks: jax.Array
) -> Episodes:
    """Every decision of `episodes` taken again from where it was taken, under other `shocks`.

    The `observations` of the result are those that follow each decision.
    """
    parameters, actions = game.parameters, episodes.proposed_actions
    hold = parameters.steps // len(actions)
    ends, held = jax.vmap(partial(_hold, parameters))(
        take(episodes.states, slice(None, None, hold)),
        actions,
        _by_decision(game.informed_gains, hold),
        _by_decision(shocks, hold),
    )
    numbers = jnp.arange(hold, parameters.steps + 1, hold)
    states = _by_step(held)
    outcomes = _outcomes(game, states, actions, shocks)
    observations = jax.vmap(partial(observe, names, parameters))(numbers, ends)
    return episodes._replace(observations=observations, states=states, outcomes=outcomes)
