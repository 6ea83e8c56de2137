"""How far a policy learnt from a log has left it, and what its critic promises."""

from typing import Any

import jax
import jax.numpy as jnp

from brokerjax.evaluation.paths import Market, PathScores
from brokerjax.game.dynamics import clip_action
from brokerjax.game.observation import by_name
from brokerjax.pytrees import take
from brokerjax.rollout.episodes import play
from brokerjax.rollout.logged import Log
from brokerjax.rollout.randomness import market_shocks

_PATHS = 128


@jax.jit
def against_log(
    market: Market, policy: Any, log: Log, key: jax.Array
) -> tuple[PathScores, PathScores]:
    """Scores for some of the log's episodes, and for some of the policy's own."""
    count, steps = log.actions.shape
    spread_evenly = jnp.arange(min(count, _PATHS)) * count // min(count, _PATHS)
    recorded = log.read(policy.observation_names, jnp.arange(steps), spread_evenly)
    _, actions = policy.choose((), policy.perceive(recorded.books, recorded.observations)[1])
    distance = clip_action(actions * policy.action_unit, policy.action_limit) - recorded.actions

    own = play(market.game, policy, market_shocks(market.game.parameters, key, jnp.arange(_PATHS)))
    held = by_name(policy.observation_names, own.observations, True)["broker_inventory"].T
    logged = log.columns["broker_inventory"]
    scores = {"share_outside_log": jnp.mean((held < logged.min(0)) | (held > logged.max(0)), 1)}
    if hasattr(policy, "value"):
        scores["predicted_value"] = policy.value(*take((own.carries, own.observations), 0))
    return {"squared_distance_from_log": jnp.mean(distance**2, 0)}, scores
