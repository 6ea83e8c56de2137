"""Policies saved in a run folder. Reading them imports none of the user's code."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from brokerjax.agents.settings.model_based import ControllerSettings
from brokerjax.config.schema import Config
from brokerjax.config.sources import Flat
from brokerjax.errors import InputError
from brokerjax.game.actions import as_users_see, bounds_of
from brokerjax.game.base import Game
from brokerjax.pytrees import as_float32
from brokerjax.rollout.policy import Policy
from brokerjax.runs.assembly import agent_of, policy_template
from brokerjax.runs.games import prepared
from brokerjax.settings import PyTree, Record
from brokerjax.store.arrays import read_policy
from brokerjax.store.folder import RunFolder
from brokerjax.store.outline import acting_config


def refuse_other_shape(trained: Game, game: Game) -> None:
    if game.horizon != trained.horizon:
        raise InputError(
            f"game.horizon cannot change: the policy counts down to {trained.horizon:g}. "
            "Train a new one for another horizon."
        )
    if list(game.action_names) != list(trained.action_names):
        raise InputError(
            f"The policy's actions are {trained.action_names}, not {game.action_names}."
        )


def in_market(policy: Policy, trained: Config, game: Game) -> Policy:
    """The policy of the config `trained`, on the grid and within the bounds of `game`."""
    refuse_other_shape(trained.game, game)
    if isinstance(settings := trained.agent, ControllerSettings):
        regridded = trained.game.model_copy(update={"steps": game.steps})
        believed = Config(game=game if settings.follows_market else regridded, agent=settings)
        policy = agent_of(believed).policy(None)
    return as_float32(policy.within(bounds_of(game, np)))


def saved_policies(folder: RunFolder, game: Game) -> dict[int, Policy]:
    """The chosen policy of every seed that finished, by seed, ready to play in `game`."""
    trained = folder.config()
    template = policy_template(trained)
    stored = {s: read_policy(folder.policy_file(s), template) for s in folder.trained_seeds()}
    return {seed: in_market(policy, trained, game) for seed, policy in stored.items()}


def _as_users_call(method: Callable[..., PyTree], *arguments: PyTree) -> PyTree:
    result = method(*arguments)
    return (result[0], as_users_see(result[1])) if isinstance(result, tuple) else result


class LoadedPolicy:
    """A saved policy for use in any simulator. Paths need not be at the same time.

    `value(carry, observation)`, `q_value(carry, observation, action)` and
    `sample(carry, observation, key)` exist if the agent had them.
    """

    def __init__(self, policy: Policy, keys: Flat, outline: Record | None) -> None:
        self._policy = policy = policy.replace(lockstep=False)
        # The weights are compiled in, since handing them to each call would cost more than it.
        methods = {name: getattr(policy, name) for name in ("act", *policy.abilities)}
        self._methods = {
            name: jax.jit(partial(_as_users_call, own)) for name, own in methods.items()
        }
        self._stored = (keys, outline)
        self._trained = trained = acting_config(keys, outline)
        # Callers give a price itself. It is measured from its start before it is rounded.
        names, origin = zip(
            *map(prepared(trained.game).outside_name, policy.observation_names), strict=True
        )
        self.observation_names, self._origin = names, np.array(origin) if any(origin) else None
        self.action_names = tuple(trained.game.action_names)
        for name in policy.abilities:
            setattr(self, name, self._q_value if name == "q_value" else partial(self._call, name))

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._policy, *self._stored)

    def _q_value(self, carry: PyTree, observation: ArrayLike, action: ArrayLike) -> PyTree:
        action = jnp.asarray(action, jnp.float32)
        return self._call("q_value", carry, observation, action.reshape(-1, len(self.action_names)))

    def _call(self, method: str, carry: PyTree, observation: ArrayLike, *rest: PyTree) -> PyTree:
        array = observation if isinstance(observation, jax.Array) else np.asarray(observation)
        if array.ndim != 2 or array.shape[1] != len(self.observation_names):
            raise InputError(
                f"The observation has shape {array.shape}. It needs a row for each path "
                f"and these columns: {', '.join(self.observation_names)}."
            )
        array = array if self._origin is None else array - self._origin
        return self._methods[method](carry, array.astype(np.float32), *rest)

    def initial_carry(self, paths: int) -> PyTree:
        return self._policy.initial_carry(paths)

    def act(self, carry: PyTree, observation: ArrayLike) -> PyTree:
        """The next carry and the mean action, clipped, of shape [paths] or [paths, actions]."""
        return self._call("act", carry, observation)

    def in_market(self, game: Game) -> "LoadedPolicy":
        """As `evaluate` would play it in `game`, which clips and gives it the price's change."""
        policy = in_market(self._policy, self._trained, game)
        moved = LoadedPolicy(policy, *self._stored)
        moved._methods["act"] = jax.jit(partial(_as_users_call, moved._policy.propose_action))
        moved.observation_names, moved._origin = self._policy.observation_names, None
        return moved


def saved_policy(folder: RunFolder, run: int) -> Policy:
    path, runs = folder.path, folder.metrics()["runs"]
    if not 0 <= run < len(runs):
        raise InputError(f"run={run}, but {path} holds {len(runs)} runs, counted from 0.")
    seed = runs[run]["seed"]
    if runs[run]["status"] != "done":
        raise InputError(f"Run {run} (seed {seed}) in {path} diverged, so it has no policy.")
    return read_policy(folder.policy_file(seed), policy_template(folder.config_for_acting()))


def load(folder: RunFolder, run: int) -> LoadedPolicy:
    return LoadedPolicy(saved_policy(folder, run), folder.keys(), folder.outline())
