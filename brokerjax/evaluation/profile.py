"""What a policy does over time: its gains, where its loss arises, and sample paths."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.evaluation.paths import step_regrets
from brokerjax.exact.answers import LinearAnswer
from brokerjax.exact.solution import Problem
from brokerjax.game.actions import bounds_of, is_at_bound
from brokerjax.game.base import Game
from brokerjax.game.dynamics import Dynamics, State
from brokerjax.game.observation import observe
from brokerjax.pytrees import take
from brokerjax.rollout.episodes import Episodes, play
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.randomness import Stream, game_shocks, stream_key
from brokerjax.settings import PyTree, Record

_PATHS = 256
_TIMES = 50


class Profile(NamedTuple):
    x: PyTree  # [steps, variables, paths]
    actions: PyTree  # [steps, paths, actions]
    regrets: PyTree  # [steps, paths], if there is an answer key


def record_profile(problem: Problem, policy: Policy, seed: jax.Array) -> Profile:
    shocks = game_shocks(problem.dynamics, stream_key(Stream.TEST, seed), jnp.arange(_PATHS))
    return profile_of(problem, play(problem.dynamics, policy, shocks))


def profile_of(problem: Problem, episodes: Episodes) -> Profile:
    x, actions = episodes.states.x, episodes.outcomes.action
    return Profile(x, actions, problem.answer and step_regrets(problem.answer, x, actions))


def actions_in(
    dynamics: Dynamics, policy: Policy, seed: jax.Array, number: jax.Array, x: jax.Array
) -> jax.Array:
    """At one step in the states `x`. Whatever else it depends on is as on the first test path."""
    shocks = game_shocks(dynamics, stream_key(Stream.TEST, seed), jnp.arange(1))
    episodes, count = play(dynamics, policy, shocks), x.shape[1]
    memory, carry = take((episodes.states.memory, episodes.carries), number)
    memory = jax.tree.map(lambda leaf: jnp.repeat(leaf, count, -1), memory)
    seen = observe(policy.observation_names, dynamics, number, State(x, memory))
    return policy.act(jax.tree.map(lambda leaf: jnp.repeat(leaf, count, 0), carry), seen)[1]


def telling_variables(profile: Profile, step: int) -> list[int]:
    """Those that vary at a step: first the ones that go most with an action."""
    x, played = (np.asarray(part[step], float) for part in (profile.x, profile.actions.mT))
    with np.errstate(invalid="ignore", divide="ignore"):
        links = np.nan_to_num(np.abs(np.corrcoef(x, played)[: len(x), len(x) :])).max(1)
    return [int(index) for index in np.argsort(-links) if np.ptp(x[index])]


def _distinct(x: np.ndarray, importance: np.ndarray) -> np.ndarray:
    """The variables that vary, less those that only echo more important ones."""
    kept = np.zeros(len(x), bool)
    for index in np.argsort(-importance):
        others = np.vstack([x[kept], np.ones(x.shape[1])]).T
        left = x[index] - others @ np.linalg.lstsq(others, x[index])[0]
        kept[index] = left.std() > max(0.1 * x[index].std(), 1e-6)
    return kept


def effective_gains(
    profile: Profile, answer: LinearAnswer, game: Game
) -> tuple[np.ndarray, np.ndarray]:
    """Some step numbers, and at each the linear rule that best fits the unclipped actions.

    That is [steps, actions, variables]. A regression needs no derivative, so it suits any policy.
    A variable whose part it cannot tell gets NaN.
    """
    steps = np.unique(np.linspace(0.02, 0.98, _TIMES) * game.steps // 1).astype(int)
    states, actions = (np.asarray(part[steps], np.float64) for part in profile[:2])
    is_free = np.asarray(~is_at_bound(actions, bounds_of(game, np)).any(-1))
    gains = np.full((len(steps), actions.shape[-1], states.shape[1]), np.nan)
    for row, (x, free) in enumerate(zip(states, is_free, strict=True)):
        if free.sum() > len(x) + 1:
            # In units of its own size, so that no variable is too small for the regression.
            sizes = np.abs(x).max(-1)
            scaled = x / np.where(sizes > 0, sizes, 1)[:, None]
            used = _distinct(scaled, np.abs(answer.rule[steps[row], :, :-1]).max(0) * x.std(-1))
            inputs = np.vstack([scaled[used][:, free], np.ones(free.sum())]).T
            gains[row][:, used] = (
                np.linalg.lstsq(inputs, actions[row, free])[0][:-1].T / sizes[used]
            )
    return steps, gains


def gain_names(game: Game) -> list[str]:
    """Of the gains of a rule, laid end to end."""
    actions = [f"{name}: " if len(game.action_names) > 1 else "" for name in game.action_names]
    return [action + variable for action in actions for variable in game.state_names]


def gain_errors(profile: Profile, answer: LinearAnswer, game: Game) -> Record:
    """The policy's gains beside the best ones, and its worst error in each.

    An error's `loss_rate` is the LQ loss for each unit of time that it would cause alone.
    """
    (steps, fitted), names = effective_gains(profile, answer, game), gain_names(game)
    best, bends = answer.rule[steps, :, :-1], np.diagonal(answer.curvature[steps], 0, 1, 2)
    sizes = np.mean(np.asarray(profile.x[steps], np.float64) ** 2, -1)
    rates = bends[..., None] / game.dt * (fitted - best) ** 2 * sizes[:, None]
    parts = {"policy": fitted, "optimal": best, "loss_rate": rates}
    columns = {key: values.reshape(len(steps), -1).T for key, values in parts.items()}
    worst = [
        {"variable": name, "time": steps[row] * game.dt}
        | {key: values[index, row] for key, values in columns.items()}
        for index, name in enumerate(names)
        if np.isfinite(columns["loss_rate"][index]).any()
        for row in [np.nanargmax(columns["loss_rate"][index])]
    ]
    return {
        "time": steps * game.dt,
        **{key: dict(zip(names, values, strict=True)) for key, values in columns.items()},
        "worst": sorted(worst, key=lambda error: -error["loss_rate"]),
    }
