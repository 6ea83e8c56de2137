"""Gymnasium environments. Importing this registers them."""

import math
from functools import partial
from typing import Any, ClassVar

import gymnasium
import jax
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from brokerjax.adapters.common import set_up
from brokerjax.config.names import GAMES
from brokerjax.errors import InputError

_PATH_STEPS_A_DRAW = 1024


class _Paths:
    """Episodes side by side, with shocks from a NumPy generator."""

    def __init__(self, count: int, render_mode: None = None, **options: Any) -> None:
        setup = set_up(**options)
        self.names, self.steps = setup.names, setup.dynamics.game.steps
        self.observation_space = Box(-np.inf, np.inf, (len(setup.names),))
        self.action_space = Box(*setup.bounds)
        self._stepper = setup.stepper
        self._shape = (setup.shocks, count)
        self._action_shape = (count, len(setup.bounds.low))
        self._drawn: list[np.ndarray] = []  # the coming steps' shocks, last first
        self.taken: Any = 0  # steps of the episode: one number, or one for each path
        # Compiled now, since a worker that Gymnasium forks could not: JAX's threads stay behind.
        self.reset(np.random.default_rng(0))
        self.step(np.zeros(self._action_shape), np.random.default_rng(0))
        self.is_begun = False

    def reset(self, random: np.random.Generator, mask: np.ndarray | None = None) -> np.ndarray:
        """Of all paths, or of those in the `mask`, which from then on keep their own time."""
        now, seen = self._stepper.begin(random.standard_normal(self._shape, "f4"))
        if mask is None or mask.all():
            self._now, self._seen, self.taken = now, seen, 0
            self._drawn, self.is_begun = [], True
        else:
            self._now = jax.tree.map(partial(np.where, mask), now, self._now)
            self._seen = np.where(mask[:, None], seen, self._seen)
            self.taken = np.where(mask, 0, self.taken)
        return self._seen.copy()

    def step(self, actions: Any, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        if not self.is_begun:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset first.")
        given, count = np.asarray(actions, np.float32), math.prod(self._action_shape)
        if not given.size == count == np.count_nonzero(np.isfinite(given)):
            raise InputError(f"Expected {count} finite actions, not {actions!r:.200}.")
        if not self._drawn:
            left = max(1, self.steps - np.min(self.taken))
            steps = min(left, -(-_PATH_STEPS_A_DRAW // self._shape[1]))
            self._drawn = list(random.standard_normal((steps, *self._shape), "f4")[::-1])
        self.taken += 1
        action, shock = given.reshape(self._action_shape), self._drawn.pop()
        self._now, self._seen, rewards = self._stepper.proceed(self._now, action, shock)
        return self._seen.copy(), rewards


class GameEnv(gymnasium.Env[np.ndarray, np.ndarray]):
    """Observations and actions are in raw units. docs/your-own-agent.md lists the options."""

    def __init__(self, **options: Any) -> None:
        self._paths = paths = _Paths(1, **options)
        self.observation_names = paths.names
        self.observation_space, self.action_space = paths.observation_space, paths.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, Any]:
        super().reset(seed=seed)
        return self._paths.reset(self.np_random)[0], {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, Any]:
        seen, rewards = self._paths.step(action, self.np_random)
        self._paths.is_begun = self._paths.taken < self._paths.steps
        return seen[0], float(rewards[0]), not self._paths.is_begun, False, {}


class GameVectorEnv(VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """All paths advance in one compiled call."""

    metadata: ClassVar[Any] = {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self, num_envs: int = 1, max_episode_steps: int | None = None, **options: Any
    ) -> None:
        self._paths = paths = _Paths(num_envs, **options)
        self._most_steps, self._has_ended = max_episode_steps or np.inf, np.zeros(num_envs, bool)
        self.num_envs, self.observation_names = num_envs, paths.names
        self.single_observation_space = paths.observation_space
        self.single_action_space = paths.action_space
        self.observation_space = batch_space(paths.observation_space, num_envs)
        self.action_space = batch_space(paths.action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, Any]:
        super().reset(seed=seed)
        mask = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        if (mask.dtype, mask.shape) != (bool, (self.num_envs,)):
            raise InputError(f"reset_mask should be an array of {self.num_envs} booleans.")
        if not (mask.all() or self._paths.is_begun):
            raise gymnasium.error.ResetNeeded("The first reset must be of all paths.")
        self._has_ended = self._has_ended & ~mask
        return self._paths.reset(self.np_random, mask), {}

    def step(self, actions: np.ndarray) -> Any:
        paths, restarting, rewards = self._paths, self._has_ended, np.zeros(self.num_envs)
        if not restarting.all():
            seen, earned = paths.step(actions, self.np_random)
            rewards = np.where(restarting, rewards, earned)
        if restarting.any():
            seen = paths.reset(self.np_random, restarting)
        terminated, truncated = (
            np.full(self.num_envs, paths.taken >= most) for most in (paths.steps, self._most_steps)
        )
        self._has_ended = terminated | truncated
        return seen, rewards, terminated, truncated, {}


def _register(label: str, **options: Any) -> None:
    entry_points = {"entry_point": GameEnv, "vector_entry_point": GameVectorEnv}
    named = {key: f"{__name__}:{kind.__name__}" for key, kind in entry_points.items()}
    gymnasium.register(f"brokerjax/{label}-v0", **named, kwargs=options)


_register("Game")  # whichever the options name
for _name in GAMES:
    _register(_name.title().replace("_", ""), name=_name)
