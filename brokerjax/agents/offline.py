"""Reading transitions from a log."""

import jax
import jax.numpy as jnp

from brokerjax.agents.replay_buffer import Transitions
from brokerjax.agents.settings.common import GradientSettings
from brokerjax.networks.policy import NetworkPolicy
from brokerjax.rollout.logged import Log, spread_steps


def read_transitions(
    log: Log,
    s: GradientSettings,
    policy: NetworkPolicy,
    step_key: jax.Array,
    episode_key: jax.Array,
    average_shocks: bool = False,
) -> Transitions:
    """Some steps, spread over the horizon, of `paths` random episodes."""
    count, steps = log.shape
    numbers = spread_steps(step_key, steps, s.decisions_on(steps))
    episodes = jax.random.randint(episode_key, (s.paths,), 0, count)
    recorded = log.read(policy.observation_names, numbers, episodes, average_shocks)
    memory, features = policy.encode(recorded.encoder_memory, recorded.observations)
    memory = jax.tree.map(lambda entry: jnp.expand_dims(entry, 1), memory)
    return Transitions(
        features,
        recorded.actions / policy.action_unit,
        recorded.rewards / policy.value_unit,
        policy.encode(memory, recorded.later)[1],
        recorded.continues,
    )
