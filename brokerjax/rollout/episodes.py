"""The simulator's one loop: play whole episodes and record them."""

from functools import partial
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp

from brokerjax.game.dynamics import SHOCK_NAMES, Game, Outcome, State, initial_state, step
from brokerjax.game.observation import observe
from brokerjax.game.parameters import GameParameters, RewardForm
from brokerjax.game.rewards import ValueFunction, shaping, training_reward
from brokerjax.rollout.policy import Behaviour, Policy


class Episodes(NamedTuple):
    """A record whose leaves are [steps, paths, ...], except `x`, which is [5, steps, paths].

    Under `jit`, a part that nobody reads is never computed.
    """

    x: jax.Array
    observations: jax.Array
    carries: Any
    proposed_actions: jax.Array
    outcomes: Outcome
    final_state: State
    mirrored_observations: jax.Array  # after each step, had its shock been the opposite

    def rewards(
        self, form: RewardForm, parameters: GameParameters, potential: ValueFunction | None = None
    ) -> jax.Array:
        is_last = jnp.arange(parameters.steps)[:, None] == parameters.steps - 1
        rewards = training_reward(form, parameters, self.x, self.outcomes, is_last)
        return rewards if potential is None else rewards + shaping(potential, self.x)


def play(
    game: Game,
    policy: Policy,
    shocks: jax.Array,
    behaviour: Behaviour | None = None,
    noise: Any = None,
) -> Episodes:
    """Play one episode for each path of `shocks`, [steps, 3, paths].

    The policy's own action is played, unless a `behaviour` turns each step's slice of `noise`
    into another one.
    """
    parameters, paths = game.parameters, shocks.shape[-1]
    chex.assert_shape(shocks, (parameters.steps, len(SHOCK_NAMES), paths))
    names, numbers = policy.observation_names, jnp.arange(parameters.steps)

    def one_step(now: tuple[State, Any], row: tuple[Any, ...]) -> tuple[Any, Any]:
        (state, carry), (number, gains, shock, step_noise) = now, row
        observation = observe(names, parameters, number, state)
        if behaviour is None:
            next_carry, action = policy.act(carry, observation)
        else:
            next_carry, action = behaviour(carry, observation, step_noise)
        chex.assert_shape(action, (paths,))
        next_state, _ = step(parameters, gains, state, action, shock)
        return (next_state, next_carry), (state, carry, action)

    start = (initial_state(parameters, (paths,)), policy.initial_carry(paths))
    (final_state, _), (states, carries, actions) = jax.lax.scan(
        one_step, start, (numbers, game.informed_gains, shocks, noise)
    )

    # Only the state has to advance step by step; the rest is cheaper for all steps at once.
    every_step = jax.vmap(partial(step, parameters))
    observe_all = jax.vmap(partial(observe, names, parameters))
    _, outcomes = every_step(game.informed_gains, states, actions, shocks)
    mirrored_states, _ = every_step(game.informed_gains, states, actions, -shocks)
    return Episodes(
        x=jnp.moveaxis(states.x, 1, 0),
        observations=observe_all(numbers, states),
        carries=carries,
        proposed_actions=actions,
        outcomes=outcomes,
        final_state=final_state,
        mirrored_observations=observe_all(numbers + 1, mirrored_states),
    )
