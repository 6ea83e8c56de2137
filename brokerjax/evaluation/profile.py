"""What a policy does over time: its gains, where its loss arises, and sample paths."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.evaluation.paths import best_actions, step_losses
from brokerjax.exact.reference import Reference
from brokerjax.game.dynamics import Game
from brokerjax.game.parameters import STATE_NAMES, GameParameters
from brokerjax.rollout.episodes import Episodes, play
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.randomness import market_shocks

_PATHS = 256
_TIMES = 50
_IMPACT = STATE_NAMES.index("impact")


class Behaviour(NamedTuple):
    x: jax.Array  # [5, steps, paths]
    actions: jax.Array
    best_actions: jax.Array
    losses: jax.Array


def record_behaviour(game: Game, reference: Reference, policy: Policy, key: jax.Array) -> Behaviour:
    shocks = market_shocks(game.parameters, key, jnp.arange(_PATHS))
    return behaviour_of(reference, play(game, policy, shocks))


def behaviour_of(reference: Reference, episodes: Episodes) -> Behaviour:
    x, actions = episodes.x, episodes.outcomes.action
    return Behaviour(x, actions, best_actions(reference, x), step_losses(reference, x, actions))


def _is_echo(x: np.ndarray, index: int) -> bool:
    """Whether the other variables explain one so well that no regression could tell them apart."""
    others = np.delete(x, index, axis=0).T
    left = x[index] - others @ np.linalg.lstsq(others, x[index])[0]
    return bool(left.std() < 0.1 * x[index].std())


def effective_gains(behaviour: Behaviour, limit: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Some step numbers, and at each the linear rule that best fits the unclipped actions.

    A regression needs no derivative, so it suits any policy. A variable that does not vary
    gets NaN, as does the impact while it only echoes the others, which it does early on.
    """
    x, actions = np.asarray(behaviour.x, np.float64), np.asarray(behaviour.actions, np.float64)
    steps = np.unique(np.linspace(0.02, 0.98, _TIMES) * len(actions) // 1).astype(int)
    gains = np.full((len(steps), len(x)), np.nan)
    for row, step in enumerate(steps):
        free = np.abs(actions[step]) < (limit or np.inf)
        # In units of its own size, so that no variable is too small for the regression.
        sizes = np.abs(x[:, step]).max(-1)
        scaled = x[:, step] / np.where(sizes > 0, sizes, 1)[:, None]
        varies = scaled.std(-1) > 1e-6
        if free.sum() > len(x) + 1:
            varies[_IMPACT] &= not _is_echo(scaled, _IMPACT)
            inputs = np.vstack([scaled[varies][:, free], np.ones(free.sum())]).T
            gains[row, varies] = (
                np.linalg.lstsq(inputs, actions[step, free])[0][:-1] / sizes[varies]
            )
    return steps, gains


def gain_errors(behaviour: Behaviour, reference: Reference, game: GameParameters) -> dict[str, Any]:
    """The policy's gains beside the best ones, and its worst error in each variable.

    An error's `loss_rate` is the LQ loss for each unit of time that it would cause alone.
    """
    steps, fitted = effective_gains(behaviour, game.action_limit)
    best, curvature = np.asarray(reference.gains)[steps], np.asarray(reference.curvature)[steps]
    sizes = np.mean(np.asarray(behaviour.x, np.float64)[:, steps] ** 2, -1).T
    rates = curvature[:, None] / game.dt * (fitted - best) ** 2 * sizes
    columns = {"policy": fitted, "optimal": best, "loss_rate": rates}
    worst = [
        {"variable": name, "time": steps[row] * game.dt}
        | {key: values[row, index] for key, values in columns.items()}
        for index, name in enumerate(STATE_NAMES)
        if np.isfinite(rates[:, index]).any()
        for row in [np.nanargmax(rates[:, index])]
    ]
    return {
        "time": steps * game.dt,
        **{key: dict(zip(STATE_NAMES, values.T, strict=True)) for key, values in columns.items()},
        "worst": sorted(worst, key=lambda error: -error["loss_rate"]),
    }
