"""The desk's answer to a change of cost: measure it on her own fills and solve again."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.agents.base import Progress, Report
from brokerjax.broker.game import Broker
from brokerjax.broker.solving import solve_while_tracing
from brokerjax.broker.switching import FILL_NAMES
from brokerjax.pytrees import select
from brokerjax.rollout.policy import LinearPolicy
from brokerjax.rollout.simulator import Simulator


class _WatchesFills(LinearPolicy):
    @property
    def observation_names(self) -> tuple[str, ...]:
        return (*super().observation_names, *FILL_NAMES)


class Calibration(NamedTuple):
    """The sums of a least-squares line through the origin, and the rule solved from it."""

    speed_times_slippage: jax.Array
    speed_squared: jax.Array
    rule: jax.Array


class Recalibrate(struct.PyTreeNode):
    believed: Broker  # right in all but the execution cost
    frozen: LinearPolicy
    fill_noise: float
    paths: int = struct.field(pytree_node=False)

    def init(self, key: jax.Array) -> Calibration:
        return Calibration(jnp.zeros(()), jnp.zeros(()), jnp.asarray(self.frozen.rule))

    def policy(self, state: Calibration) -> LinearPolicy:
        return self.frozen.replace(rule=state.rule)

    def update(
        self, state: Calibration, simulator: Simulator, key: jax.Array, progress: Progress
    ) -> tuple[Calibration, Report]:
        market_key, noise_key = jax.random.split(key)
        policy = _WatchesFills(**vars(self.policy(state)))
        no_noise = jnp.zeros((simulator.steps, self.paths, 1))
        experience, trades = simulator.explore(policy, no_noise, market_key)

        seen = policy.columns(experience.observations)
        speed, slippage = seen["last_action"][1:], seen["last_premium"][1:]
        slippage += self.fill_noise * jax.random.normal(noise_key, slippage.shape)
        product = state.speed_times_slippage + (speed * slippage).sum()
        square = state.speed_squared + (speed**2).sum()
        cost = jnp.where(square > 0, product / square, self.believed.execution_cost)

        estimated = self.believed.simplified().model_copy(update={"execution_cost": cost})
        rule, is_sound = solve_while_tracing(estimated)
        # Noise can suggest a market that has no answer. The old rule then stays.
        rule = select(is_sound & (cost > 0), rule, state.rule)
        return Calibration(product, square, rule), Report({"estimated_cost": cost}, trades)
