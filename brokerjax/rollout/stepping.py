"""The simulator one step at a time, for code that cannot run inside a compiled loop."""

from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.games.base import RewardForm
from brokerjax.games.dynamics import Dynamics, State
from brokerjax.games.observation import observe
from brokerjax.pytrees import Packing, row_of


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


@lru_cache(maxsize=32)
def _packed_step(game: Packing, moment: Packing, names: tuple[str, ...], form: RewardForm) -> Any:
    def step(packed: Any, now: Any, inputs: jax.Array) -> tuple[Any, jax.Array]:
        dynamics = game.unpack(packed)
        action, shock = jnp.split(inputs, [len(dynamics.game.action_names)])
        after, seen, reward = proceed(dynamics, names, moment.unpack(now), action.T, shock, form)
        return moment.pack(after), jnp.vstack([seen.T, reward])

    return jax.jit(step)


class Stepper:
    """`begin` and `proceed` for a caller with NumPy arrays, at the least cost for each call."""

    def __init__(self, dynamics: Dynamics, names: tuple[str, ...], form: RewardForm) -> None:
        self._dynamics, self._names, self._form = dynamics, names, form
        self._packing = Packing.of(dynamics)
        self._game = jax.device_put(self._packing.pack(dynamics, np))

    @cached_property
    def _step(self) -> Any:
        return _packed_step(self._packing, self._moment, self._names, self._form)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_step"}

    def begin(self, shock: np.ndarray) -> np.ndarray:
        now, seen = jax.device_get(begin(self._dynamics, self._names, shock))
        self._moment = Packing.of(now)
        self._now = jax.device_put(self._moment.pack(now, np))
        return np.array(seen, np.float32)

    def inputs(self, shocks: np.ndarray) -> np.ndarray:
        """For each step of `shocks`, room for the action above them."""
        room = (len(shocks), len(self._dynamics.game.action_names), shocks.shape[-1])
        return np.concatenate([np.empty(room, np.float32), shocks], 1)

    def proceed(self, action: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What is seen next, and the reward. `inputs` is one step of those."""
        inputs[: action.shape[1]] = action.T
        self._now, outputs = self._step(self._game, self._now, inputs)
        found = np.array(outputs, np.float32)
        return found[:-1].T, found[-1]
