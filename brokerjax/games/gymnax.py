"""Any gymnax environment with continuous actions, as a game with no answer key."""

from dataclasses import fields
from functools import cache
from importlib.util import find_spec
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from pydantic import create_model

from brokerjax.errors import InputError
from brokerjax.game.actions import bounds_of, clip
from brokerjax.game.base import Game, GridSteps, Vector
from brokerjax.game.dynamics import Dynamics, Outcome, State
from brokerjax.pytrees import select
from brokerjax.settings import PyTree, Real
from brokerjax.user_code import resolve


def _key(shock: jax.Array) -> jax.Array:
    """Paths with the same shocks, as twins are, get the same key."""
    return jax.lax.bitcast_convert_type(shock.astype(jnp.float32), jnp.uint32)


class GymnaxGame(Game):
    """Its state is the observation, and whether the episode has ended."""

    environment: ClassVar[Any]
    keys: ClassVar[dict[str, str]]  # the config key of each of the environment's float parameters
    shocks: ClassVar = 2

    @property
    def parameters(self) -> PyTree:
        own = {name: getattr(self, key) for name, key in self.keys.items()}
        return self.environment.default_params.replace(max_steps_in_episode=self.steps, **own)

    @property
    def action_bounds(self) -> tuple[Vector, ...]:
        space = self.environment.action_space(self.parameters)
        return tuple(side.ravel() if np.ndim(side) else side for side in (space.low, space.high))

    @property
    def action_scale(self) -> np.ndarray:
        low, high = bounds_of(self, np) or (-np.inf, np.inf)
        return np.where(np.isfinite(high - low), (high - low) / 4, 1)


class GymnaxDynamics(Dynamics):
    game: GymnaxGame

    @staticmethod
    def _state(observation: PyTree, inner: PyTree, has_ended: jax.Array | int) -> State:
        x = jnp.append(ravel_pytree(observation)[0], has_ended).astype(float)
        # One width for each kind, so that every step leaves the types as it found them.
        kinds = {"f": float, "i": int, "u": jnp.uint32, "b": bool}
        inner = jax.tree.map(lambda v: jnp.asarray(v, kinds[jnp.asarray(v).dtype.kind]), inner)
        return State(x, {"inner": inner})

    def start(self, shock: jax.Array) -> State:
        def one_path(shock: jax.Array) -> State:
            key = jax.random.fold_in(_key(shock), 1)  # the first step has the same shock
            observation, inner = self.game.environment.reset_env(key, self.game.parameters)
            return self._state(observation, inner, 0)

        return jax.vmap(one_path, -1, -1)(shock)

    def step(
        self,
        number: jax.Array | int,
        row: PyTree,
        state: State,
        action: jax.Array,
        shock: jax.Array,
    ) -> tuple[State, Outcome]:
        environment, parameters = self.game.environment, self.game.parameters
        shape = environment.action_space(parameters).shape

        def one_path(state: State, action: jax.Array, shock: jax.Array) -> tuple[State, jax.Array]:
            observation, inner, reward, done, _ = environment.step_env(
                _key(shock), state.memory["inner"], action.reshape(shape), parameters
            )
            after = self._state(observation, inner, done)
            after = jax.tree.map(lambda a, b: a.reshape(b.shape).astype(b.dtype), after, state)
            has_ended = state.x[-1] > 0.5
            return select(has_ended, state, after), jnp.where(has_ended, 0.0, reward).reshape(())

        action = clip(action, self.bounds)
        after, reward = jax.vmap(one_path, (-1, 0, -1), (-1, 0))(state, action, shock)
        return after, Outcome(action, reward, 0 * reward, None, {"running": reward}, {})


def registered(name: str) -> Any:
    import gymnax

    if name not in gymnax.registered_envs:
        raise InputError(f"gymnax has no {name}. It has {', '.join(gymnax.registered_envs)}.")
    return resolve("gymnax:make")(name)[0]  # which marks the process as running others' code


@cache
def game_of(environment: Any) -> type[Game]:
    """`environment` is one's name in gymnax, its class, or the environment itself."""
    if not find_spec("gymnax"):
        raise InputError("A gymnax environment needs the `gymnax` extra. Install it first.")
    from gymnax.environments import spaces

    if isinstance(environment, str):
        environment = registered(environment)
    environment = environment() if isinstance(environment, type) else environment
    defaults, label = environment.default_params, type(environment).__name__
    if not isinstance(actions := environment.action_space(defaults), spaces.Box):
        raise InputError(f"{label}'s actions are not continuous, so it cannot be trained here.")
    observation, _ = jax.eval_shape(environment.reset_env, jax.random.PRNGKey(0), defaults)
    floats = [f.name for f in fields(defaults) if isinstance(getattr(defaults, f.name), float)]
    keys = {
        name: f"env_{name}" if name in (*dir(GymnaxGame), *Game.model_fields) else name
        for name in floats
    }
    own: dict[str, Any] = {key: (Real, getattr(defaults, name)) for name, key in keys.items()}
    steps = (GridSteps, int(defaults.max_steps_in_episode))
    game = create_model(label, __base__=GymnaxGame, steps=steps, **own)
    game.environment, game.keys = environment, keys
    size = sum(part.size for part in jax.tree.leaves(observation))
    game.state_names = (*(f"observation_{i + 1}" for i in range(size)), "ended")
    game.action_names = tuple(f"action_{i + 1}" for i in range(int(np.prod(actions.shape))))
    return game
