"""What a policy does over time: its gains, where its loss arises, and sample paths."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.evaluation.paths import Market, best_actions, step_losses
from brokerjax.rollout.episodes import play
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.randomness import draw_shocks

_PATHS = 256
_TIMES = 50


class Behaviour(NamedTuple):
    x: jax.Array  # [5, steps, paths]
    actions: jax.Array
    best_actions: jax.Array
    losses: jax.Array


def record_behaviour(market: Market, policy: Policy, key: jax.Array) -> Behaviour:
    shocks = draw_shocks(key, jnp.arange(_PATHS), market.game.parameters.steps)
    episodes = play(market.game, policy, shocks)
    x, actions, reference = episodes.x, episodes.outcomes.action, market.reference
    return Behaviour(x, actions, best_actions(reference, x), step_losses(reference, x, actions))


def effective_gains(behaviour: Behaviour, limit: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Some step numbers, and at each the linear rule that best fits the unclipped actions.

    A regression needs no derivative, so it suits any policy. A variable that does not vary
    gets NaN.
    """
    x, actions = np.asarray(behaviour.x, np.float64), np.asarray(behaviour.actions, np.float64)
    steps = np.unique(np.linspace(0.02, 0.98, _TIMES) * len(actions) // 1).astype(int)
    gains = np.full((len(steps), len(x)), np.nan)
    for row, step in enumerate(steps):
        free = np.abs(actions[step]) < (limit or np.inf)
        varies = x[:, step].std(-1) > 1e-9
        if free.sum() > len(x) + 1:
            inputs = np.vstack([x[varies, step][:, free], np.ones(free.sum())]).T
            gains[row, varies] = np.linalg.lstsq(inputs, actions[step, free])[0][:-1]
    return steps, gains
