"""Settings of the agents that learn from a log."""

import pkgutil
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from brokerjax.agents.settings.common import GradientSettings, Passes, Repeats, SpeedCount
from brokerjax.networks.settings import NetworkSettings
from brokerjax.settings import Count, NonNegative, Positive, Real, Share

if TYPE_CHECKING:
    from brokerjax.agents.base import Agent, Spec


class OfflineSettings(GradientSettings):
    uses_log: ClassVar[bool] = True
    only_game: ClassVar = "broker"

    learning_rate: Positive = 1e-2
    paths: Count = 64
    decisions: Count | None = 200
    minibatches: Count = 4

    @property
    def passes(self) -> Passes:
        return Passes(minibatches=self.minibatches)

    def decisions_on(self, steps: int) -> int:
        """The logged decisions read from each episode."""
        return min(self.decisions or steps, steps)

    @property
    def smooth_paths(self) -> None:
        return None

    def transitions_per_update(self, steps: int) -> int:
        return self.paths * self.decisions_on(steps)

    def working_floats(self, steps: int) -> int:
        return self.network_floats(8 * self.transitions_per_update(steps))

    @model_validator(mode="after")
    def _memory_sees_every_step(self) -> Self:
        # Replaces the general rule: a log gives the books at any step.
        if self.network.information == "summed" or self.network.fills:
            raise ValueError("an offline agent takes neither summed information nor fills")
        if self.network.lstm:
            raise ValueError("an offline agent reads no sequences: set agent.network.lstm=0")
        return self


class BCSettings(OfflineSettings):
    algorithm: ClassVar = "brokerjax.agents.bc:BC"

    name: str = "bc"
    learning_rate: Positive = 3e-3


class HintedNetwork(NetworkSettings):
    """Without the hint, the true gradient of the Bellman error does not find the last moments."""

    urgency: bool = True
    splines: bool = False
    actor_mlp_share: Positive = 0.1


class OfflineQSettings(OfflineSettings):
    critics: ClassVar[int] = 1  # of the residual fit; the papers' updates have two
    residual_algorithm: ClassVar[str]
    target_defaults: ClassVar[dict[str, float]] = {"learning_rate": 3e-4, "huber_delta": 300}

    network: HintedNetwork = HintedNetwork()
    critic_fit: Literal["targets", "residual"] = "residual"
    huber_delta: Positive = 10.0
    # For the papers' updates alone.
    rounds: Repeats = 50
    critic_steps: Repeats = 1
    target_rate: Share = 1.0
    critic_learning_rate_share: Positive = 1.0
    # For the residual fit alone.
    average_shocks: bool = True
    urgency_discount: NonNegative = 0.1

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_the_fit(cls, keys: Any) -> Any:
        if keys.get("critic_fit") != "targets" or not isinstance(keys.get("network", {}), dict):
            return keys
        network = {"splines": True, **keys.get("network", {})}
        return {**cls.target_defaults, **keys, "network": network}

    def build(self, spec: "Spec") -> "Agent":
        if self.critic_fit == "targets":
            return super().build(spec)
        algorithm: Any = pkgutil.resolve_name(self.residual_algorithm)
        return algorithm.build(self, spec)


class OfflineTD3Settings(OfflineQSettings):
    critics: ClassVar[int] = 2
    algorithm: ClassVar = "brokerjax.agents.td3:OfflineTD3"
    residual_algorithm: ClassVar = "brokerjax.agents.residual_fit:ResidualFit"

    name: str = "offline_td3"
    rounds: Repeats = 25
    critic_steps: Repeats = 2
    target_noise: NonNegative = 0.05


class BCQSettings(OfflineQSettings):
    critics: ClassVar[int] = 2
    algorithm: ClassVar = "brokerjax.agents.bcq:BCQ"
    residual_algorithm: ClassVar = "brokerjax.agents.bcq:ResidualBCQ"

    name: str = "bcq"
    candidates: Annotated[Count, Field(le=100)] = 3
    perturbation: Positive = 0.3


class CQLSettings(OfflineQSettings):
    algorithm: ClassVar = "brokerjax.agents.cql:CQL"
    residual_algorithm: ClassVar = "brokerjax.agents.cql:ResidualCQL"
    target_defaults: ClassVar = OfflineQSettings.target_defaults | {"conservatism": 0.1}

    name: str = "cql"
    conservatism: NonNegative = 0.003
    speeds: SpeedCount = 11
    spread: Positive = 0.1

    @property
    def grid_size(self) -> int:
        return self.speeds


class IQLSettings(OfflineQSettings):
    algorithm: ClassVar = "brokerjax.agents.iql:IQL"
    residual_algorithm: ClassVar = "brokerjax.agents.iql:ResidualIQL"

    name: str = "iql"
    expectile: Annotated[Real, Field(gt=0, lt=1)] = 0.99
    huber_delta: Positive = 3.0
    inverse_temperature: NonNegative = 10.0
