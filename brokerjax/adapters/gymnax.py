"""A gymnax environment."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces

from brokerjax.adapters.common import set_up
from brokerjax.game.dynamics import Game, State
from brokerjax.game.observation import observe
from brokerjax.rollout.stepping import Moment, begin, proceed


@struct.dataclass
class BrokerParams(environment.EnvParams):
    game: Game = None  # type: ignore[assignment]


@struct.dataclass
class BrokerState(environment.EnvState):
    market: State


class Broker(environment.Environment):
    """Takes the Gymnasium environment's options.

    The informed trader's rule depends on the market, so get other markets' parameters from
    another `Broker`'s `default_params` rather than by editing these.
    """

    def __init__(self, **options: Any) -> None:
        self._setup = set_up(**options)
        self.observation_names = self._setup.names

    @property
    def default_params(self) -> BrokerParams:
        game = self._setup.game
        return BrokerParams(max_steps_in_episode=game.parameters.steps, game=game)

    def reset_env(self, key: jax.Array, params: BrokerParams) -> tuple[jax.Array, BrokerState]:
        shock = jax.random.normal(key, (self._setup.shocks,))
        now, seen = begin(params.game, self.observation_names, shock)
        return seen, BrokerState(*now)

    def step_env(self, key: jax.Array, state: Any, action: Any, params: BrokerParams) -> Any:
        now, seen, reward = proceed(
            params.game,
            self.observation_names,
            Moment(state.time, state.market),
            jnp.asarray(action, float).reshape(()),
            jax.random.normal(key, (self._setup.shocks,)),
            self._setup.reward,
        )
        state = BrokerState(*now)
        info = {"discount": self.discount(state, params)}
        return seen, state, reward, self.is_terminal(state, params), info

    def get_obs(self, state: Any, params: Any = None, key: Any = None) -> jax.Array:
        game = (params or self.default_params).game
        return observe(self.observation_names, game.parameters, state.time, state.market)

    def is_terminal(self, state: Any, params: BrokerParams) -> Any:
        return state.time >= jnp.minimum(params.game.parameters.steps, params.max_steps_in_episode)

    @property
    def num_actions(self) -> int:
        return 1

    def action_space(self, params: Any = None) -> spaces.Box:
        limit = (params or self.default_params).game.parameters.action_limit
        limit = jnp.inf if limit is None else limit
        return spaces.Box(-limit, limit, (1,))

    def observation_space(self, params: Any = None) -> spaces.Box:
        return spaces.Box(-jnp.inf, jnp.inf, (len(self.observation_names),))
