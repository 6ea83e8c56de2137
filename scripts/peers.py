"""The game as rejax and Stable-Baselines3 want it, and their PPO on it.

Both get the package's own step. Each `*_ppo` returns a callable that runs one update.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.broker.game import STATE_NAMES
from brokerjax.broker.scales import scales_of
from brokerjax.compute.sharding import Spread
from brokerjax.game.dynamics import Dynamics
from brokerjax.game.observation import observe
from brokerjax.pytrees import select
from brokerjax.rollout.stepping import begin, proceed

PATHS, EPOCHS, MINIBATCH, HIDDEN = 16, 4, 2000, (64, 64)
NAMES = ("time", *STATE_NAMES)


class OnePath:
    """A self-resetting environment in gymnax's older style, with all its numbers scaled."""

    default_params = None

    def __init__(self, dynamics: Dynamics) -> None:
        self.dynamics, s = (
            dynamics.replace(table=jnp.float32(dynamics.table)),
            scales_of(dynamics.game),
        )
        self.unit, self.money = s.speed, s.money
        self.limit = dynamics.game.action_limit / s.speed
        self.scale = np.float32([s.horizon, s.inventory, s.inventory, s.impact, s.signal, s.speed])

    def reset(self, key: Any, params: None) -> Any:
        now, seen = begin.__wrapped__(self.dynamics, NAMES, jnp.zeros((3, 1)))
        return seen[0] / self.scale, now

    def step(self, key: Any, now: Any, action: jax.Array, params: None) -> Any:
        game, shock = self.dynamics.game, jax.random.normal(key, (3, 1))
        speed, done = action[None] * self.unit, now.number == game.steps - 1
        after, _, reward = proceed.__wrapped__(self.dynamics, NAMES, now, speed, shock, "running")
        now = select(done, self.reset(key, None)[1], after)
        seen = observe(NAMES, self.dynamics, *now)[0] / self.scale
        return seen, now, reward[0] / self.money, done, {}

    def action_space(self, params: None) -> Any:
        from gymnax.environments.spaces import Box

        return Box(-self.limit, self.limit, (1,))

    def observation_space(self, params: None) -> Any:
        from gymnax.environments.spaces import Box

        return Box(-np.inf, np.inf, (len(NAMES),))


def rejax_learner(path: OnePath, minibatch: int = MINIBATCH, **settings: Any) -> Any:
    import rejax

    steps = path.dynamics.game.steps
    return rejax.PPO.create(
        env=path,
        num_envs=PATHS,
        num_steps=steps,
        num_epochs=EPOCHS,
        num_minibatches=PATHS * steps // minibatch,
        agent_kwargs={"activation": "tanh", "hidden_layer_sizes": HIDDEN},
        **settings,
    )


def rejax_ppo(dynamics: Dynamics, seeds: int) -> Callable[[], Any]:
    """Seeds are vmapped, as in rejax's own examples, and also sharded over the devices."""
    ppo = rejax_learner(OnePath(dynamics))
    spread = Spread.over(jax.local_devices(), seeds)
    keys = spread.place([np.asarray(jax.random.PRNGKey(seed)) for seed in range(seeds)])
    state = jax.jit(spread.mapped(ppo.init_state))(keys)
    compiled = jax.jit(spread.mapped(ppo.train_iteration)).lower(state).compile()
    return lambda: compiled(state)


def stable_baselines_learner(path: OnePath, minibatch: int = MINIBATCH, **settings: Any) -> Any:
    from gymnasium.spaces import Box
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import VecEnv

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

        def seed(self, seed: int | None = None) -> list[None]:
            return []

        close = set_attr = env_method = env_is_wrapped = get_attr

    paths = Paths(PATHS, Box(-np.inf, np.inf, (len(NAMES),)), Box(-path.limit, path.limit, (1,)))
    paths.reset()
    paths.step(np.zeros((PATHS, 1), np.float32))
    return PPO(
        "MlpPolicy",
        paths,
        n_steps=path.dynamics.game.steps,
        batch_size=minibatch,
        n_epochs=EPOCHS,
        policy_kwargs={"net_arch": {"pi": list(HIDDEN), "vf": list(HIDDEN)}},
        **settings,
    )


def stable_baselines_ppo(dynamics: Dynamics, seeds: int) -> Callable[[], Any]:
    """It trains one seed at a time, so its rate is the same for any number of them."""
    ppo = stable_baselines_learner(OnePath(dynamics))
    return lambda: ppo.learn(seeds * PATHS * dynamics.game.steps)
