"""The desk's answer to a change of cost: measure it on her own fills and solve again."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.agents.base import Progress, Report
from brokerjax.agents.settings.model_based import RecalibrateSettings
from brokerjax.game.observation import by_name
from brokerjax.game.parameters import GameParameters
from brokerjax.pytrees import select
from brokerjax.rollout.policy import LinearPolicy
from brokerjax.rollout.simulator import Simulator

# parameters -> (the best response's gains, whether the game has one)
Solver = Callable[[GameParameters], tuple[jax.Array, jax.Array]]


class _WatchesFills(LinearPolicy):
    observation_names: ClassVar[tuple[str, ...]] = (
        *LinearPolicy.observation_names,
        "last_action",
        "last_premium",
    )


class Calibration(NamedTuple):
    """The sums of a least-squares line through the origin, and the rule solved from it."""

    speed_times_slippage: jax.Array
    speed_squared: jax.Array
    gains: jax.Array


class Recalibrate(struct.PyTreeNode):
    settings: RecalibrateSettings
    believed: GameParameters  # right in all but the execution cost
    frozen: LinearPolicy
    solve: Solver = struct.field(pytree_node=False)

    def init(self, key: jax.Array) -> Calibration:
        return Calibration(jnp.zeros(()), jnp.zeros(()), jnp.asarray(self.frozen.gains))

    def policy(self, state: Calibration) -> LinearPolicy:
        return self.frozen.replace(gains=state.gains)

    def update(
        self, state: Calibration, simulator: Simulator, key: jax.Array, progress: Progress
    ) -> tuple[Calibration, Report]:
        market_key, noise_key = jax.random.split(key)
        policy = _WatchesFills(state.gains, self.frozen.dt, self.frozen.action_limit)
        no_noise = jnp.zeros((simulator.steps, self.settings.paths))
        experience, trades = simulator.explore(policy, None, no_noise, market_key)

        seen = by_name(policy.observation_names, experience.observations, lockstep=True)
        speed, slippage = seen["last_action"][1:], seen["last_premium"][1:]
        slippage += self.settings.fill_noise * jax.random.normal(noise_key, slippage.shape)
        product = state.speed_times_slippage + (speed * slippage).sum()
        square = state.speed_squared + (speed**2).sum()
        cost = jnp.where(square > 0, product / square, self.believed.execution_cost)

        gains, is_sound = self.solve(self.believed.model_copy(update={"execution_cost": cost}))
        # Noise can suggest a market that has no answer. The old rule then stays.
        gains = select(is_sound & (cost > 0), gains, state.gains)
        return Calibration(product, square, gains), Report({"estimated_cost": cost}, trades)
