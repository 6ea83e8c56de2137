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
from brokerjax.evaluation.paths import PathScores, score_shocks
from brokerjax.evaluation.profile import Profile, profile_of
from brokerjax.exact.solution import Problem
from brokerjax.game.actions import as_users_see, clip
from brokerjax.game.dynamics import Dynamics
from brokerjax.game.observation import observable
from brokerjax.rollout.episodes import play
from brokerjax.rollout.policy import Scripted
from brokerjax.rollout.stepping import Stepper

# Paths times steps to hold at once.
BLOCK, _RANKING_BLOCK = 16_000_000, 5_000_000
_STEPS_AT_ONCE = 100


class OutsidePolicy:
    """Its abilities are whichever methods it happens to have."""

    def __init__(self, policy: Any, dynamics: Dynamics) -> None:
        game = dynamics.game
        start = jax.eval_shape(dynamics.start, np.zeros((dynamics.shocks, 1), np.float32))
        found = jax.eval_shape(lambda state: observable(dynamics, 0, state), start)
        known = list(dict.fromkeys(["time", "dt", *game.state_names, *found]))
        self._actions = len(game.action_names)
        members = ("observation_names", "initial_carry", "act")
        if missing := [name for name in members if not hasattr(policy, name)]:
            raise InputError(
                f"The policy has no {' or '.join(missing)}. It needs all of {members}."
            )
        self._policy, self.names = policy, tuple(policy.observation_names)
        if not self.names or not set(self.names) <= set(known):
            raise InputError(
                f"The policy's observation_names are {policy.observation_names!r}. They should be "
                f"a list of some of: {', '.join(known)}."
            )
        self.stepper = Stepper(dynamics, self.names, "terminal")
        self.critic = next((name for name in ("q_value", "value") if hasattr(policy, name)), None)

    def _call(self, method: str, number: int, *arguments: Any) -> Any:
        try:
            return getattr(self._policy, method)(*arguments)
        except Exception as error:
            raise InputError(f"The policy's {method} raised {error!r} at step {number}.") from error

    @staticmethod
    def _checked(result: Any, method: str, number: int, *shapes: tuple[int, ...]) -> np.ndarray:
        said = f"At step {number} the policy's {method} returned"
        try:
            values = np.array(
                result.detach().cpu().numpy() if hasattr(result, "detach") else result
            )
            values = values.astype(np.float64, casting="same_kind")
        except (TypeError, ValueError):
            raise InputError(f"{said} {result!r:.80}, not an array of numbers.") from None
        if values.shape not in shapes:
            raise InputError(f"{said} shape {values.shape}. It should be {shapes[0]}: one a path.")
        if not (np.abs(values) < np.finfo(np.float32).max).all():
            raise InputError(f"{said} NaN or an infinite value.")
        return values

    def initial_carry(self, paths: int) -> object:
        return self._call("initial_carry", 0, paths)

    def act(self, number: int, carry: object, seen: np.ndarray) -> tuple[object, np.ndarray]:
        result = self._call("act", number, carry, np.array(seen, order="C"))
        if not (isinstance(result, tuple | list) and len(result) == 2):
            raise InputError("The policy's act should return a pair: (carry, actions).")
        shape = (len(seen), self._actions)
        allowed = [shape[:1], shape] if self._actions == 1 else [shape]
        actions = self._checked(result[1], "act", number, *allowed)
        return result[0], actions.astype(np.float32).reshape(shape)

    def judge(
        self, number: int, carry: object, seen: np.ndarray, *actions: np.ndarray
    ) -> np.ndarray:
        method = "q_value" if actions else "value"
        result = self._call(
            method, number, carry, np.array(seen, order="C"), *map(as_users_see, actions)
        )
        return self._checked(result, method, number, (len(seen),))


def score_actions(problem: Problem, actions: jax.Array, shocks: jax.Array) -> PathScores:
    return score_shocks(problem, Scripted(), shocks, noise=actions)


def watch_actions(problem: Problem, actions: jax.Array, shocks: jax.Array) -> Profile:
    return profile_of(problem, play(problem.dynamics, Scripted(), shocks, actions))


def note_actions(
    dynamics: Dynamics, policy: OutsidePolicy, blocks: list[np.ndarray]
) -> list[np.ndarray]:
    """What the policy plays, [steps, paths, actions], on some blocks of shocks side by side."""
    stepper, paths = policy.stepper, sum(b.shape[-1] for b in blocks)
    (now, seen), carry = (
        stepper.begin(np.hstack([b[0] for b in blocks])),
        policy.initial_carry(paths),
    )
    actions = np.empty((dynamics.game.steps, paths, len(dynamics.game.action_names)), np.float32)
    for first in range(0, len(actions), _STEPS_AT_ONCE):
        shocks = np.dstack([block[first : first + _STEPS_AT_ONCE] for block in blocks])
        for number, shock in enumerate(shocks, first):
            carry, actions[number] = policy.act(number, carry, seen)
            now, seen, _ = stepper.proceed(now, actions[number], shock)
    return np.split(actions, np.cumsum([block.shape[-1] for block in blocks[:-1]]), 1)


def _compare_block(
    dynamics: Dynamics,
    policy: OutsidePolicy,
    probe: Probe,
    states: np.ndarray,
    steps: np.ndarray,
    sides: np.ndarray,
    shocks: np.ndarray,
) -> Comparisons:
    """`shocks` is [steps, shocks, states × paths of each]. Each state has its step and side."""
    each, bounds = 2 * len(FORMS) * probe.rollouts, dynamics.bounds
    due, paths = np.repeat(steps, each), shocks.shape[-1]
    (now, seen), carry = policy.stepper.begin(shocks[0]), policy.initial_carry(paths)
    q, empty, payoff = np.zeros((3, paths))
    for number, shock in enumerate(shocks):
        if policy.critic == "value" and (waiting := due == number - 1).any():
            q[waiting] += policy.judge(number, carry, seen)[waiting]
        after, action = policy.act(number, carry, seen)
        for index in np.flatnonzero(steps == number):
            own = clip(jnp.asarray(action[index * each :][: probe.rollouts]), bounds)
            tried = actions_to_try(own, states[index], sides[index], probe, bounds)
            action[index * each :][:each] = tried
            empty[index * each :][:each] = empty_critic(tried, jnp.tile(own, (2 * len(FORMS), 1)))
        if policy.critic == "q_value" and (trying := due == number).any():
            q[trying] = policy.judge(number, carry, seen, action)[trying]
        now, seen, reward = policy.stepper.proceed(now, action, shock)
        payoff, carry = payoff + reward, after
        if policy.critic == "value":
            q += np.where(due == number, reward, 0)
    compared: Callable[..., np.ndarray] = np.vectorize(second_less_first, signature="(n)->(f,p)")
    critic, no_critic, truth = (compared(values.reshape(-1, each)) for values in (q, empty, payoff))
    return Comparisons(*map(jnp.asarray, (steps, critic.mean(-1), no_critic.mean(-1), truth)))


def compare_outside(
    dynamics: Dynamics, policy: OutsidePolicy, key: jax.Array, probe: Probe
) -> Comparisons:
    """The ranking test of `compare_actions`, with many states side by side."""
    paths_each, game = 2 * len(FORMS) * probe.rollouts, dynamics.game
    blocks = min(probe.states, -(-probe.states * paths_each * game.steps // _RANKING_BLOCK))
    trials = jax.jit(jax.vmap(lambda n: trial(dynamics, key, n, probe), out_axes=(0, 0, 2)))
    found = []
    for numbers in np.array_split(np.arange(probe.states), blocks):
        steps, sides, shocks = jax.device_get(trials(numbers))
        shocks = shocks.reshape(*shocks.shape[:2], len(numbers) * paths_each)
        found.append(_compare_block(dynamics, policy, probe, numbers, steps, sides, shocks))
    return jax.tree.map(lambda *parts: np.concatenate(parts), *found)
