"""Settings of the agents that learn from a log."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from brokerjax.agents.settings.common import GradientSettings, SpeedCount
from brokerjax.settings import Count, NonNegative, Positive, Real


class OfflineSettings(GradientSettings):
    uses_log: ClassVar[bool] = True

    learning_rate: Positive = 1e-2
    paths: Count = 64
    decisions: Count | None = 200
    minibatches: Count = 4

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
    name: Literal["bc"] = "bc"


class OfflineQSettings(OfflineSettings):
    critics: ClassVar[int] = 1
    reward: ClassVar[str] = "terminal"
    discount: ClassVar[float] = 1.0

    average_shocks: bool = True
    huber_delta: Positive = 10.0
    urgency_discount: NonNegative = 0.1


class OfflineTD3Settings(OfflineQSettings):
    critics: ClassVar[int] = 2

    name: Literal["offline_td3"] = "offline_td3"


class BCQSettings(OfflineQSettings):
    critics: ClassVar[int] = 2

    name: Literal["bcq"] = "bcq"
    candidates: Annotated[Count, Field(le=100)] = 3
    perturbation: Positive = 0.3


class CQLSettings(OfflineQSettings):
    name: Literal["cql"] = "cql"
    conservatism: NonNegative = 0.003
    speeds: SpeedCount = 11


class IQLSettings(OfflineQSettings):
    name: Literal["iql"] = "iql"
    expectile: Annotated[Real, Field(gt=0, lt=1)] = 0.99
    huber_delta: Positive = 3.0
    inverse_temperature: NonNegative = 10.0
