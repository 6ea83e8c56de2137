"""The game as rejax and Stable-Baselines3 want it, and their PPO timed on it.

Both get the package's own step. Each function returns a callable that runs one update.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.game.dynamics import Game, initial_state, step
from brokerjax.game.observation import observe
from brokerjax.game.parameters import STATE_NAMES
from brokerjax.game.rewards import training_reward
from brokerjax.networks.scales import scales_of
from brokerjax.pytrees import select
from brokerjax.training.sharding import mesh_for, over_runs, place

PATHS, EPOCHS, MINIBATCH, HIDDEN = 16, 4, 2000, (64, 64)
NAMES = ("time", *STATE_NAMES)


class OnePath:
    """A self-resetting environment with scaled inputs and actions, in gymnax's older style."""

    default_params = None

    def __init__(self, game: Game) -> None:
        self.parameters, self.gains = game.parameters, jnp.asarray(game.informed_gains, jnp.float32)
        s = scales_of(game.parameters)
        self.scale = np.float32([s.horizon, s.inventory, s.inventory, s.impact, s.signal, s.speed])

    def reset(self, key: Any, params: None) -> Any:
        number, state = jnp.zeros((), int), initial_state(self.parameters)
        return observe(NAMES, self.parameters, number, state) / self.scale, (number, state)

    def step(self, key: Any, now: Any, action: jax.Array, params: None) -> Any:
        p, (number, state) = self.parameters, now
        shock = jax.random.normal(key, (3,))
        after, outcome = step(p, self.gains[number], state, action[0] * p.action_limit, shock)
        done = number == p.steps - 1
        reward = training_reward("running", p, state.x, outcome, done)
        now = select(done, self.reset(key, None)[1], (number + 1, after))
        return observe(NAMES, p, *now) / self.scale, now, reward, done, {}

    def action_space(self, params: None) -> Any:
        from gymnax.environments.spaces import Box

        return Box(-1.0, 1.0, (1,))

    def observation_space(self, params: None) -> Any:
        from gymnax.environments.spaces import Box

        return Box(-np.inf, np.inf, (len(NAMES),))


def rejax_ppo(game: Game, seeds: int, sharded: bool = False) -> Callable[[], Any]:
    """Seeds are vmapped, as rejax's own examples do, or also `sharded` over the devices."""
    import rejax

    steps = game.parameters.steps
    ppo = rejax.PPO.create(
        env=OnePath(game),
        num_envs=PATHS,
        num_steps=steps,
        num_epochs=EPOCHS,
        num_minibatches=PATHS * steps // MINIBATCH,
        agent_kwargs={"activation": "tanh", "hidden_layer_sizes": HIDDEN},
    )
    mesh = mesh_for(jax.local_devices()[: None if sharded else 1], seeds)
    keys = place(mesh, [np.asarray(jax.random.PRNGKey(seed)) for seed in range(seeds)])
    state = jax.jit(over_runs(ppo.init_state, mesh, per_run=1))(keys)
    compiled = jax.jit(over_runs(ppo.train_iteration, mesh, per_run=1)).lower(state).compile()
    return lambda: compiled(state)


def stable_baselines_ppo(game: Game, seeds: int) -> Callable[[], Any]:
    """It trains one seed at a time, so its rate is the same for any number of them."""
    from gymnasium.spaces import Box
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import VecEnv

    path = OnePath(game)

    @jax.jit
    def advance(key: jax.Array, now: Any, actions: jax.Array) -> Any:
        key, *keys = jax.random.split(key, PATHS + 1)
        return key, *jax.vmap(path.step, (0, 0, 0, None))(jnp.stack(keys), now, actions, None)[:4]

    class Paths(VecEnv):
        def reset(self) -> np.ndarray:
            self.key = jax.random.key(0)
            seen, self.now = jax.vmap(path.reset, (0, None))(jnp.arange(PATHS), None)
            return np.array(seen)

        def step_async(self, actions: np.ndarray) -> None:
            self.key, self.seen, self.now, *self.rest = advance(self.key, self.now, actions)

        def step_wait(self) -> Any:
            return np.array(self.seen), *map(np.array, self.rest), [{} for _ in range(PATHS)]

        def get_attr(self, *_: Any, **__: Any) -> list[None]:
            return [None] * PATHS

        close = set_attr = env_method = env_is_wrapped = get_attr

    paths = Paths(PATHS, Box(-np.inf, np.inf, (len(NAMES),)), Box(-1, 1, (1,)))
    paths.reset()
    paths.step(np.zeros((PATHS, 1), np.float32))
    steps = game.parameters.steps
    ppo = PPO(
        "MlpPolicy",
        paths,
        n_steps=steps,
        batch_size=MINIBATCH,
        n_epochs=EPOCHS,
        policy_kwargs={"net_arch": {"pi": list(HIDDEN), "vf": list(HIDDEN)}},
    )
    return lambda: ppo.learn(seeds * PATHS * steps)
