"""The simulator one step at a time, for code that cannot run inside a compiled loop."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.game.dynamics import Game, State, initial_state, step
from brokerjax.game.observation import observe
from brokerjax.game.parameters import RewardForm
from brokerjax.game.rewards import training_reward


class Moment(NamedTuple):
    number: jax.Array  # of the step about to be taken
    state: State


@partial(jax.jit, static_argnames="names")
def begin(game: Game, names: tuple[str, ...], shock: jax.Array) -> tuple[Moment, jax.Array]:
    """The start, and what is seen there. `shock` is [shocks, paths...]."""
    now = Moment(jnp.zeros((), int), initial_state(game.parameters, shock.shape[1:], shock))
    return now, observe(names, game.parameters, *now)


@partial(jax.jit, static_argnames=("names", "form"))
def proceed(
    game: Game,
    names: tuple[str, ...],
    now: Moment,
    action: jax.Array,
    shock: jax.Array,
    form: RewardForm = "terminal",
) -> tuple[Moment, jax.Array, jax.Array]:
    """The next moment, what is seen in it, and the reward on the way."""
    p, (number, state) = game.parameters, now
    after, outcome = step(p, jnp.asarray(game.informed_gains)[number], state, action, shock)
    reward = training_reward(form, p, state.x, outcome, number == p.steps - 1)
    return Moment(number + 1, after), observe(names, p, number + 1, after), reward
