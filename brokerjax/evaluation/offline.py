"""How far a policy learnt from a log has left it, and what its critic promises."""

import jax
import jax.numpy as jnp

from brokerjax.evaluation.paths import PathScores
from brokerjax.game.actions import clip
from brokerjax.game.dynamics import Dynamics
from brokerjax.networks.policy import NetworkPolicy
from brokerjax.pytrees import take
from brokerjax.rollout.episodes import play
from brokerjax.rollout.logged import Log
from brokerjax.rollout.randomness import game_shocks

_PATHS = 128


@jax.jit
def against_log(
    dynamics: Dynamics, policy: NetworkPolicy, log: Log, key: jax.Array
) -> tuple[PathScores, PathScores]:
    """Scores for some of the log's episodes, and for some of the policy's own."""
    count, steps = log.shape
    spread_evenly = jnp.arange(min(count, _PATHS)) * count // min(count, _PATHS)
    recorded = log.read(policy.observation_names, jnp.arange(steps), spread_evenly)
    actions = policy.choose(policy.encode(recorded.encoder_memory, recorded.observations)[1])
    distance = clip(actions * policy.action_unit, policy.bounds) - recorded.actions

    own = play(dynamics, policy, game_shocks(dynamics, key, jnp.arange(_PATHS)))
    scores = {"outside_log": log.is_outside(policy.columns(own.observations)).mean(0)}
    if "value" in policy.abilities:
        scores["predicted_value"] = policy.value(*take((own.carries, own.observations), 0))
    return {"squared_distance": jnp.mean(distance**2, (0, 2))}, scores
