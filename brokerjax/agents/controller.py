"""An agent that learns nothing, so that a fixed controller is scored and saved like any other."""

import jax
from flax import struct

from brokerjax.agents.base import Progress, Report
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.simulator import Simulator


class Controller(struct.PyTreeNode):
    rule: Policy

    def init(self, key: jax.Array) -> None:
        return None

    def update(
        self, state: None, simulator: Simulator, key: jax.Array, progress: Progress
    ) -> tuple[None, Report]:
        return None, Report({}, None)

    def policy(self, state: None) -> Policy:
        return self.rule
