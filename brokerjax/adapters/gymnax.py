"""A gymnax environment."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces

from brokerjax.adapters.common import set_up
from brokerjax.game.dynamics import Dynamics, State
from brokerjax.game.observation import observe
from brokerjax.rollout.stepping import Moment, begin, proceed


@struct.dataclass
class GameParams(environment.EnvParams):
    dynamics: Dynamics = None  # type: ignore[assignment]


@struct.dataclass
class GameState(environment.EnvState):
    state: State  # of one path


class GameEnvironment(environment.Environment):
    """Takes the Gymnasium environment's options.

    Some of a game is solved from its keys, so get other markets' parameters from another
    environment's `default_params` rather than by editing these.
    """

    def __init__(self, **options: Any) -> None:
        self._setup = set_up(**options)
        self.observation_names = self._setup.names

    @property
    def default_params(self) -> GameParams:
        dynamics = self._setup.dynamics
        return GameParams(max_steps_in_episode=dynamics.game.steps, dynamics=dynamics)

    def _shock(self, key: jax.Array) -> jax.Array:
        return jax.random.normal(key, (self._setup.shocks, 1))

    def reset_env(self, key: jax.Array, params: GameParams) -> tuple[jax.Array, GameState]:
        now, seen = begin(params.dynamics, self.observation_names, self._shock(key))
        return seen[0], GameState(*now)

    def step_env(self, key: jax.Array, state: Any, action: Any, params: GameParams) -> Any:
        now, seen, reward = proceed(
            params.dynamics,
            self.observation_names,
            Moment(state.time, state.state),
            jnp.asarray(action, float).reshape(1, self.num_actions),
            self._shock(key),
            self._setup.reward,
        )
        state = GameState(*now)
        info = {"discount": self.discount(state, params)}
        return seen[0], state, reward[0], self.is_terminal(state, params), info

    def get_obs(self, state: Any, params: Any = None, key: Any = None) -> jax.Array:
        dynamics = (params or self.default_params).dynamics
        return observe(self.observation_names, dynamics, state.time, state.state)[0]

    def is_terminal(self, state: Any, params: GameParams) -> Any:
        return state.time >= jnp.minimum(params.dynamics.game.steps, params.max_steps_in_episode)

    @property
    def num_actions(self) -> int:
        return len(self._setup.bounds.low)

    def action_space(self, params: Any = None) -> spaces.Box:
        low, high = (params and params.dynamics.bounds) or self._setup.bounds
        # Libraries that take gymnax environments expect plain numbers where those will do.
        low, high = (low[0], high[0]) if self.num_actions == 1 else (low, high)
        return spaces.Box(low, high, (self.num_actions,))

    def observation_space(self, params: Any = None) -> spaces.Box:
        return spaces.Box(-jnp.inf, jnp.inf, (len(self.observation_names),))


Broker = GameEnvironment  # which is the broker's game unless `name` says otherwise
