"""Policies saved in a run folder."""

from typing import Any

import jax
import jax.numpy as jnp
from numpy.typing import ArrayLike

from brokerjax.errors import InputError
from brokerjax.rollout.policy import Policy
from brokerjax.runs.arrays import read_policy
from brokerjax.runs.assembly import policy_template
from brokerjax.runs.folder import RunFolder


def saved_policies(folder: RunFolder) -> dict[int, Policy]:
    """The chosen policy of every seed that finished, by seed."""
    template = policy_template(folder.config())
    return {s: read_policy(folder.policy_file(s), template) for s in folder.trained_seeds()}


class LoadedPolicy:
    """A saved policy for use in any simulator. Paths need not be at the same time.

    `value(carry, observation)`, `q_value(carry, observation, action)` and
    `sample(carry, observation, key)` exist if the agent had them.
    """

    def __init__(self, policy: Any) -> None:
        if hasattr(policy, "lockstep"):
            policy = policy.replace(lockstep=False)
        self._policy = jax.device_put(policy)
        self.observation_names: tuple[str, ...] = policy.observation_names
        for name in ("value", "q_value", "sample"):
            if hasattr(policy, name):
                setattr(self, name, self._compiled(name))
        self._act = self._compiled("act")

    def _compiled(self, name: str) -> Any:
        method = jax.jit(getattr(type(self._policy), name))

        def call(carry: Any, observation: ArrayLike, *rest: Any) -> Any:
            array = jnp.asarray(observation, jnp.float32)
            if array.ndim != 2 or array.shape[1] != len(self.observation_names):
                raise InputError(
                    f"The observation has shape {array.shape}. It needs a row for each path "
                    f"and these columns: {', '.join(self.observation_names)}."
                )
            return method(self._policy, carry, array, *rest)

        return call

    def initial_carry(self, paths: int) -> Any:
        return self._policy.initial_carry(paths)

    def act(self, carry: Any, observation: ArrayLike) -> Any:
        """The next carry and the mean action, clipped, of shape [paths]."""
        return self._act(carry, observation)


def saved_policy(folder: RunFolder, run: int) -> Policy:
    path, runs = folder.path, folder.metrics()["runs"]
    if not 0 <= run < len(runs):
        raise InputError(f"run={run}, but {path} holds {len(runs)} runs, counted from 0.")
    seed = runs[run]["seed"]
    if runs[run]["status"] != "done":
        raise InputError(f"Run {run} (seed {seed}) in {path} diverged, so it has no policy.")
    return read_policy(folder.policy_file(seed), policy_template(folder.config()))
