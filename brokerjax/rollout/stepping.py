"""The simulator one step at a time, for code that cannot run inside a compiled loop."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.game.base import RewardForm
from brokerjax.game.dynamics import Dynamics, State
from brokerjax.game.observation import observe
from brokerjax.pytrees import row_of, take
from brokerjax.settings import PyTree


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


def _one_path(step: Callable[..., PyTree], now: Moment, inputs: jax.Array) -> PyTree:
    widened = jax.tree.map(lambda leaf: leaf[..., None], (now.state, inputs))
    after, outputs = step(now._replace(state=widened[0]), widened[1])
    return after._replace(state=take(after.state, (..., 0))), outputs[..., 0]


class Stepper:
    """`proceed` for a caller with NumPy arrays, who pays for each array that a call takes.

    So the game is compiled in, the action rides with the shock, and the reward with what is seen.
    """

    def __init__(self, dynamics: Dynamics, names: tuple[str, ...], form: RewardForm) -> None:
        self.dynamics, self.names, self._form = dynamics, names, form
        self._step = jax.jit(self._joined)
        self._step_apart = jax.jit(jax.vmap(partial(_one_path, self._joined), -1, -1))

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.dynamics, self.names, self._form)

    def _joined(self, now: Moment, inputs: jax.Array) -> tuple[Moment, jax.Array]:
        action, shock = jnp.split(inputs, [len(self.dynamics.game.action_names)])
        after, seen, reward = proceed(self.dynamics, self.names, now, action.T, shock, self._form)
        return after, jnp.vstack([seen.T, reward])

    def begin(self, shock: np.ndarray) -> tuple[Moment, np.ndarray]:
        now, seen = begin(self.dynamics, self.names, shock)
        return now, np.array(seen, np.float32)

    def proceed(
        self, now: Moment, action: np.ndarray, shock: np.ndarray
    ) -> tuple[Moment, np.ndarray, np.ndarray]:
        """Paths may each be at their own step, if `now` has a number for each."""
        step = self._step_apart if now.number.ndim else self._step
        now, outputs = step(now, np.concatenate([action.T, shock], dtype=np.float32))
        found = np.array(outputs, np.float32)
        return now, found[:-1].T, found[-1]
