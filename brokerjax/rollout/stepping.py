"""The simulator one step at a time, for code that cannot run inside a compiled loop."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.games.base import RewardForm
from brokerjax.games.dynamics import Dynamics, State
from brokerjax.games.observation import observe
from brokerjax.pytrees import row_of


class Moment(NamedTuple):
    number: jax.Array  # of the step about to be taken
    state: State


@partial(jax.jit, static_argnames="names")
def begin(dynamics: Dynamics, names: tuple[str, ...], shock: jax.Array) -> tuple[Moment, jax.Array]:
    """The start, and what is seen there. `shock` is [shocks, paths]."""
    now = Moment(jnp.zeros((), int), dynamics.start(shock))
    return now, observe(names, dynamics, *now)


@partial(jax.jit, static_argnames=("names", "form"))
def proceed(
    dynamics: Dynamics,
    names: tuple[str, ...],
    now: Moment,
    action: jax.Array,
    shock: jax.Array,
    form: RewardForm = "terminal",
) -> tuple[Moment, jax.Array, jax.Array]:
    """The next moment, what is seen in it, and the reward on the way."""
    number, state = now
    after, outcome = dynamics.step(number, row_of(dynamics.table, number), state, action, shock)
    reward = outcome.reward_in(form, number == dynamics.game.steps - 1)
    return Moment(number + 1, after), observe(names, dynamics, number + 1, after), reward
