"""Policies saved in a run folder. Reading them imports none of the user's code."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from brokerjax.agents.settings.model_based import ControllerSettings, HedgeSettings
from brokerjax.errors import InputError
from brokerjax.game.parameters import GameParameters
from brokerjax.pytrees import as_float32
from brokerjax.rollout.policy import Policy
from brokerjax.runs.arrays import read_policy
from brokerjax.runs.assembly import controller_of, policy_template
from brokerjax.runs.config import Config
from brokerjax.runs.folder import RunFolder

_OPTIONAL = ("value", "q_value", "sample")


def in_market(policy: Any, trained: Config, game: GameParameters) -> Policy:
    """The policy of the config `trained`, on the grid and within the limit of `game`."""
    settings, limits = trained.agent, (trained.game.action_limit, game.action_limit)
    if isinstance(settings, ControllerSettings):
        # A simple hedge follows the market that it is in. The others keep their beliefs.
        is_simple = isinstance(settings, HedgeSettings) and settings.rule != "reference"
        believed = trained.game.model_copy(update={"steps": game.steps, "action_limit": limits[1]})
        return as_float32(controller_of(settings, game if is_simple else believed))
    if not settings.spans_limit:
        return as_float32(policy.replace(action_limit=limits[1]))
    if (limits[1] or np.inf) > (limits[0] or np.inf):
        raise InputError(
            f"This {settings.name} policy can only choose speeds within its own limit of "
            f"{limits[0]:g}. Train a new one for a wider game.action_limit."
        )
    return policy  # the market clips it


def saved_policies(folder: RunFolder, game: GameParameters) -> dict[int, Policy]:
    """The chosen policy of every seed that finished, by seed, ready to play in `game`."""
    trained = folder.config()
    template = policy_template(trained)
    stored = {s: read_policy(folder.policy_file(s), template) for s in folder.trained_seeds()}
    return {seed: in_market(policy, trained, game) for seed, policy in stored.items()}


@cache
def _compiled(method: Callable[..., Any]) -> Any:
    return jax.jit(method)


class LoadedPolicy:
    """A saved policy for use in any simulator. Paths need not be at the same time.

    `value(carry, observation)`, `q_value(carry, observation, action)` and
    `sample(carry, observation, key)` exist if the agent had them.
    """

    def __init__(self, policy: Any, trained: Config) -> None:
        if hasattr(policy, "lockstep"):
            policy = policy.replace(lockstep=False)
        self._policy, self._trained = jax.device_put(policy), trained
        # Callers give the price itself. It is measured from its start before it is rounded.
        is_price = [name == "price_change" for name in policy.observation_names]
        self._origin = trained.game.initial_price * np.array(is_price)
        self.observation_names = tuple(
            "midprice" if name == "price_change" else name for name in policy.observation_names
        )
        for name in _OPTIONAL:
            if hasattr(policy, name):
                setattr(self, name, partial(self._call, name))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (jax.device_get(self._policy), self._trained)

    def _call(self, method: str, carry: Any, observation: ArrayLike, *rest: Any) -> Any:
        array = observation if isinstance(observation, jax.Array) else np.asarray(observation)
        if array.ndim != 2 or array.shape[1] != len(self.observation_names):
            raise InputError(
                f"The observation has shape {array.shape}. It needs a row for each path "
                f"and these columns: {', '.join(self.observation_names)}."
            )
        array = (array - self._origin if self._origin.any() else array).astype(np.float32)
        return _compiled(getattr(type(self._policy), method))(self._policy, carry, array, *rest)

    def initial_carry(self, paths: int) -> Any:
        return self._policy.initial_carry(paths)

    def act(self, carry: Any, observation: ArrayLike) -> Any:
        """The next carry and the mean action, clipped, of shape [paths]."""
        return self._call("act", carry, observation)

    def in_market(self, game: GameParameters) -> "LoadedPolicy":
        """As `evaluate` would play it in `game`, which gives it the price's change."""
        trained = self._trained
        moved = LoadedPolicy(in_market(jax.device_get(self._policy), trained, game), trained)
        moved.observation_names, moved._origin = self._policy.observation_names, 0 * self._origin
        return moved


def saved_policy(folder: RunFolder, run: int) -> Policy:
    path, runs = folder.path, folder.metrics()["runs"]
    if not 0 <= run < len(runs):
        raise InputError(f"run={run}, but {path} holds {len(runs)} runs, counted from 0.")
    seed = runs[run]["seed"]
    if runs[run]["status"] != "done":
        raise InputError(f"Run {run} (seed {seed}) in {path} diverged, so it has no policy.")
    return read_policy(folder.policy_file(seed), policy_template(folder.config()))


def load(folder: RunFolder, run: int) -> LoadedPolicy:
    return LoadedPolicy(saved_policy(folder, run), folder.config())
