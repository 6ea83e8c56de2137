"""The log that a policy would leave in the broker's game."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
import pyarrow as pa

from brokerjax.broker.game import COSTS, Broker
from brokerjax.broker.prepared import PreparedBroker
from brokerjax.game.dynamics import Dynamics
from brokerjax.game.observation import Columns
from brokerjax.logs.schema import FILLS, CollectSettings
from brokerjax.rollout.episodes import play
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.randomness import Stream, draw_shocks, game_shocks, stream_key
from brokerjax.settings import PyTree


@jax.jit
def _record(
    dynamics: Dynamics, policy: Policy, key: jax.Array, numbers: jax.Array, spread: float
) -> Columns:
    (market_key, noise_key), steps = jax.random.split(key), dynamics.game.steps

    def noisily(
        carry: PyTree, observation: jax.Array, noise: jax.Array
    ) -> tuple[PyTree, jax.Array]:
        carry, action = policy.act(carry, observation)
        return carry, action + spread * noise

    noise = draw_shocks(noise_key, numbers, steps, 1).mT
    episodes = play(
        dynamics, policy, game_shocks(dynamics, market_key, numbers), noise, decider=noisily
    )
    return {
        "midprice": episodes.states.memory["price_change"],
        "inventory": episodes.states.x[:, 0],
        "hedge_speed": episodes.outcomes.action[..., 0],
        "informed_flow": episodes.outcomes.details["informed_flow"],
        "uninformed_flow": episodes.states.x[:, 4],
        "surcharge": episodes.outcomes.details["surcharge"],
        "signal": episodes.states.x[:, 3],
        "reward": episodes.rewards(),
    }


def recorded_tables(
    p: Broker, policy: Policy, s: CollectSettings, block: int
) -> Iterator[pa.Table]:
    """Of `block` episodes each."""
    dynamics, block = PreparedBroker.of(p).problem.dynamics, min(block, s.episodes)
    for first in range(0, s.episodes, block):
        key, numbers = stream_key(Stream.LOG, s.seed), first + jnp.arange(block)
        recorded = jax.device_get(_record(dynamics, policy, key, numbers, s.noise))
        count = min(block, s.episodes - first)
        columns: dict[str, PyTree] = {
            "episode": np.repeat(first + np.arange(count), p.steps),
            "time": np.tile(np.arange(p.steps) * p.horizon / p.steps, count),
            **{name: np.float64(values.T[:count].ravel()) for name, values in recorded.items()},
        }
        # In float64, because float32 prices would blur small moves and premiums.
        columns["midprice"] += p.initial_price
        for speed, price in FILLS.items():
            columns[price] = columns["midprice"] + getattr(p, COSTS[speed]) * columns[speed]
        columns["hedge_fill_price"] += columns.pop("surcharge")
        left_out = [name for name in ("signal", "reward") if not getattr(s, name)]
        yield pa.table(columns).drop_columns(left_out)
