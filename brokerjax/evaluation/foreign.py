"""Playing a policy that is not ours: plain Python, called once a step, and checked each time."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.errors import InputError
from brokerjax.evaluation.critic import (
    FORMS,
    Comparisons,
    Probe,
    actions_to_try,
    empty_critic,
    second_less_first,
    trial,
)
from brokerjax.evaluation.paths import Market, PathScores, score_shocks
from brokerjax.evaluation.profile import Behaviour, behaviour_of
from brokerjax.exact.reference import Reference
from brokerjax.game.dynamics import Game, clip_action
from brokerjax.game.observation import ALL_NAMES
from brokerjax.rollout.episodes import play
from brokerjax.rollout.policy import LinearPolicy
from brokerjax.rollout.stepping import begin, proceed

# Paths times steps to hold at once.
BLOCK = 5_000_000


class Foreign:
    def __init__(self, policy: Any) -> None:
        members = ("observation_names", "initial_carry", "act")
        if missing := [name for name in members if not hasattr(policy, name)]:
            raise InputError(
                f"The policy has no {' or '.join(missing)}. It needs all of {members}."
            )
        self._policy, self.names = policy, tuple(policy.observation_names)
        if not self.names or not set(self.names) <= set(ALL_NAMES):
            raise InputError(
                f"The policy's observation_names are {policy.observation_names!r}. They should be "
                f"a list of some of: {', '.join(ALL_NAMES)}."
            )
        self.critic = next((name for name in ("q_value", "value") if hasattr(policy, name)), None)

    def _call(self, method: str, number: int, *arguments: Any) -> Any:
        try:
            return getattr(self._policy, method)(*arguments)
        except Exception as error:
            raise InputError(f"The policy's {method} raised {error!r} at step {number}.") from error

    @staticmethod
    def _checked(result: Any, method: str, number: int, paths: int) -> np.ndarray:
        said = f"At step {number} the policy's {method} returned"
        try:
            values = np.array(
                result.detach().cpu().numpy() if hasattr(result, "detach") else result
            )
            values = values.astype(np.float64, casting="same_kind")
        except (TypeError, ValueError):
            raise InputError(f"{said} {result!r:.80}, not an array of numbers.") from None
        if values.shape != (paths,):
            raise InputError(f"{said} shape {values.shape}. It should be ({paths},): one a path.")
        if not (np.abs(values) < np.finfo(np.float32).max).all():
            raise InputError(f"{said} NaN or an infinite value.")
        return values

    def initial_carry(self, paths: int) -> Any:
        return self._call("initial_carry", 0, paths)

    def act(self, number: int, carry: Any, seen: jax.Array) -> tuple[Any, np.ndarray]:
        result = self._call("act", number, carry, np.array(seen))
        if not (isinstance(result, tuple | list) and len(result) == 2):
            raise InputError("The policy's act should return a pair: (carry, actions).")
        return result[0], self._checked(result[1], "act", number, len(seen)).astype(np.float32)

    def judge(self, number: int, carry: Any, seen: jax.Array, *actions: np.ndarray) -> np.ndarray:
        method = "q_value" if actions else "value"
        result = self._call(method, number, carry, np.array(seen), *actions)
        return self._checked(result, method, number, len(seen))


def _script(game: Game, actions: jax.Array) -> tuple[LinearPolicy, dict[str, Any]]:
    """How to put noted actions through the loop that plays every policy."""
    nobody = LinearPolicy(jnp.zeros((1, 5)), game.parameters.dt)
    return nobody, {"behaviour": lambda carry, _, action: (carry, action), "noise": actions}


@jax.jit
def score_actions(market: Market, actions: jax.Array, shocks: jax.Array) -> PathScores:
    nobody, how = _script(market.game, actions)
    return score_shocks(market, nobody, shocks, **how)


@jax.jit
def watch_actions(
    game: Game, reference: Reference, actions: jax.Array, shocks: jax.Array
) -> Behaviour:
    nobody, how = _script(game, actions)
    return behaviour_of(reference, play(game, nobody, shocks, **how))


def note_actions(game: Game, policy: Foreign, shocks: np.ndarray) -> np.ndarray:
    """What the policy plays, [steps, paths]."""
    game, actions = jax.device_put(game), []
    now, seen = begin(game, policy.names, shocks[0])
    carry = policy.initial_carry(shocks.shape[-1])
    for number, shock in enumerate(shocks):
        carry, action = policy.act(number, carry, seen)
        now, seen, _ = proceed(game, policy.names, now, action, shock)
        actions.append(action)
    return np.stack(actions)


def _compare_block(
    game: Game, policy: Foreign, probe: Probe, steps: Any, sides: Any, shocks: np.ndarray
) -> Comparisons:
    """`shocks` is [steps, shocks, states × paths of each]. Each state has its step and side."""
    each, limit = 2 * len(FORMS) * probe.rollouts, game.parameters.action_limit
    due, paths = np.repeat(steps, each), shocks.shape[-1]
    (now, seen), carry = begin(game, policy.names, shocks[0]), policy.initial_carry(paths)
    q, empty, payoff = np.zeros((3, paths))
    for number, shock in enumerate(shocks):
        if policy.critic == "value" and (waiting := due == number - 1).any():
            q[waiting] += policy.judge(number, carry, seen)[waiting]
        after, action = policy.act(number, carry, seen)
        for index in np.flatnonzero(steps == number):
            own = clip_action(jnp.asarray(action[index * each :][: probe.rollouts]), limit)
            tried = actions_to_try(own, sides[index], probe.gap, limit)
            action[index * each :][:each] = tried.ravel()
            empty[index * each :][:each] = empty_critic(tried, own).ravel()
        if policy.critic == "q_value" and (trying := due == number).any():
            q[trying] = policy.judge(number, carry, seen, action)[trying]
        now, seen, reward = proceed(game, policy.names, now, action, shock)
        payoff, carry = payoff + np.asarray(reward), after
        if policy.critic == "value":
            q += np.where(due == number, np.asarray(reward), 0)
    compared: Callable[..., Any] = np.vectorize(second_less_first, signature="(n)->(f,p)")
    critic, nobody, truth = (compared(values.reshape(-1, each)) for values in (q, empty, payoff))
    return Comparisons(steps, critic.mean(-1), nobody.mean(-1), truth)


def compare_foreign(game: Game, policy: Foreign, key: jax.Array, probe: Probe) -> Comparisons:
    """The ranking test of `compare_actions`, with many states side by side."""
    paths_each, game = 2 * len(FORMS) * probe.rollouts, jax.device_put(game)
    blocks = min(probe.states, -(-probe.states * paths_each * game.parameters.steps // BLOCK))
    trials = jax.jit(jax.vmap(lambda n: trial(game.parameters, key, n, probe), out_axes=(0, 0, 2)))
    found = []
    for numbers in np.array_split(np.arange(probe.states), blocks):
        steps, sides, shocks = jax.device_get(trials(numbers))
        shocks = shocks.reshape(*shocks.shape[:2], -1)
        found.append(_compare_block(game, policy, probe, steps, sides, shocks))
    return jax.tree.map(lambda *parts: np.concatenate(parts), *found)
