"""Settings of the agents that learn from a log."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from brokerjax.agents.settings.common import GradientSettings, Passes, SpeedCount
from brokerjax.settings import Count, NonNegative, Positive, Real


class OfflineSettings(GradientSettings):
    uses_log: ClassVar[bool] = True

    learning_rate: Positive = 3e-3
    paths: Count = 16
    minibatches: Count = 25

    @property
    def passes(self) -> Passes:
        return Passes(1, self.minibatches, 2)

    @model_validator(mode="after")
    def _as_logged(self) -> Self:
        if self.network.lstm or self.decisions:
            raise ValueError("an offline agent needs agent.network.lstm=0 and agent.decisions=null")
        return self


class BCSettings(OfflineSettings):
    name: Literal["bc"] = "bc"


class OfflineQSettings(OfflineSettings):
    critics: ClassVar[int] = 1
    reward: ClassVar[str] = "terminal"
    discount: ClassVar[float] = 1.0

    average_shocks: bool = True
    critic_memory: Positive = 0.1
    huber_delta: Positive = 0.1

    def working_floats(self, steps: int) -> int:
        return super().working_floats(steps) + 512 * self.critics * self.paths * steps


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
    conservatism: NonNegative = 0.1
    speeds: SpeedCount = 11


class IQLSettings(OfflineQSettings):
    name: Literal["iql"] = "iql"
    expectile: Annotated[Real, Field(gt=0, lt=1)] = 0.9
    inverse_temperature: NonNegative = 10.0
