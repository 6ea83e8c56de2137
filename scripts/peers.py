"""The game as rejax and Stable-Baselines3 want it, and their PPO timed on it.

Both get the package's own step. Each function returns a callable that runs one update.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.games.broker.game import STATE_NAMES
from brokerjax.games.broker.scales import scales_of
from brokerjax.games.dynamics import Dynamics
from brokerjax.games.observation import observe
from brokerjax.pytrees import select
from brokerjax.rollout.stepping import begin, proceed
from brokerjax.training.sharding import mesh_for, over_runs, place

PATHS, EPOCHS, MINIBATCH, HIDDEN = 16, 4, 2000, (64, 64)
NAMES = ("time", *STATE_NAMES)


class OnePath:
    """A self-resetting environment with scaled inputs and actions, in gymnax's older style."""

    default_params = None

    def __init__(self, dynamics: Dynamics) -> None:
        self.dynamics, s = (
            dynamics.replace(table=jnp.float32(dynamics.table)),
            scales_of(dynamics.game),
        )
        self.scale = np.float32([s.horizon, s.inventory, s.inventory, s.impact, s.signal, s.speed])

    def reset(self, key: Any, params: None) -> Any:
        now, seen = begin.__wrapped__(self.dynamics, NAMES, jnp.zeros((3, 1)))
        return seen[0] / self.scale, now

    def step(self, key: Any, now: Any, action: jax.Array, params: None) -> Any:
        game, shock = self.dynamics.game, jax.random.normal(key, (3, 1))
        speed, done = action[None] * game.action_limit, now.number == game.steps - 1
        after, _, reward = proceed.__wrapped__(self.dynamics, NAMES, now, speed, shock, "running")
        now = select(done, self.reset(key, None)[1], after)
        return observe(NAMES, self.dynamics, *now)[0] / self.scale, now, reward[0], done, {}

    def action_space(self, params: None) -> Any:
        from gymnax.environments.spaces import Box

        return Box(-1.0, 1.0, (1,))

    def observation_space(self, params: None) -> Any:
        from gymnax.environments.spaces import Box

        return Box(-np.inf, np.inf, (len(NAMES),))


def rejax_ppo(dynamics: Dynamics, seeds: int, sharded: bool = False) -> Callable[[], Any]:
    """Seeds are vmapped, as rejax's own examples do, or also `sharded` over the devices."""
    import rejax

    steps = dynamics.game.steps
    ppo = rejax.PPO.create(
        env=OnePath(dynamics),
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


def stable_baselines_ppo(dynamics: Dynamics, seeds: int) -> Callable[[], Any]:
    """It trains one seed at a time, so its rate is the same for any number of them."""
    from gymnasium.spaces import Box
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import VecEnv

    path = OnePath(dynamics)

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
    steps = dynamics.game.steps
    ppo = PPO(
        "MlpPolicy",
        paths,
        n_steps=steps,
        batch_size=MINIBATCH,
        n_epochs=EPOCHS,
        policy_kwargs={"net_arch": {"pi": list(HIDDEN), "vf": list(HIDDEN)}},
    )
    return lambda: ppo.learn(seeds * PATHS * steps)
