"""Settings of the agents that learn from a log."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from brokerjax.agents.settings.common import GradientSettings, Passes, Repeats, SpeedCount
from brokerjax.networks.settings import NetworkSettings
from brokerjax.settings import Count, NonNegative, Positive, Real, Record, Share


class OfflineSettings(GradientSettings):
    uses_log: ClassVar[bool] = True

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

    def transitions_per_update(self, steps: int) -> int:
        return self.paths * self.decisions_on(steps)

    @model_validator(mode="after")
    def _memory_sees_every_step(self) -> Self:

        if self.network.lstm:
            raise ValueError("an offline agent reads no sequences: set agent.network.lstm=0")
        return self


class BCSettings(OfflineSettings):
    algorithm: ClassVar = "brokerjax.agents.bc:BC"

    name: str = "bc"
    learning_rate: Positive = 3e-3


class OfflineQNetwork(NetworkSettings):
    splines: bool = False
    actor_mlp_share: Positive = 0.1


class OfflineQSettings(OfflineSettings):
    critics: ClassVar[int] = 1  # of the residual fit; the papers' updates have two
    # Without a hint, the true gradient of the Bellman error does not find the last moments.
    wants_hint: ClassVar[bool] = True
    target_defaults: ClassVar[dict[str, float]] = {"learning_rate": 3e-4, "huber_delta": 300}

    network: OfflineQNetwork = OfflineQNetwork()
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
    def _defaults_of_the_fit(cls, keys: Record) -> Record:
        if keys.get("critic_fit") != "targets" or not isinstance(keys.get("network", {}), dict):
            return keys
        network = {"splines": True, **keys.get("network", {})}
        return {**cls.target_defaults, **keys, "network": network}

    @property
    def is_residual(self) -> bool:
        return self.critic_fit == "residual"


class OfflineTD3Settings(OfflineQSettings):
    critics: ClassVar[int] = 2
    algorithm: ClassVar = "brokerjax.agents.td3:OfflineTD3"

    name: str = "offline_td3"
    rounds: Repeats = 25
    critic_steps: Repeats = 2
    target_noise: NonNegative = 0.05


class BCQSettings(OfflineQSettings):
    critics: ClassVar[int] = 2
    algorithm: ClassVar = "brokerjax.agents.bcq:BCQ"

    name: str = "bcq"
    candidates: Annotated[Count, Field(le=100)] = 3
    perturbation: Positive = 0.3


class CQLSettings(OfflineQSettings):
    algorithm: ClassVar = "brokerjax.agents.cql:CQL"
    target_defaults: ClassVar = OfflineQSettings.target_defaults | {"conservatism": 0.1}

    name: str = "cql"
    conservatism: NonNegative = 0.003
    speeds: SpeedCount = 11
    spread: Positive = 0.1


class IQLSettings(OfflineQSettings):
    algorithm: ClassVar = "brokerjax.agents.iql:IQL"

    name: str = "iql"
    expectile: Annotated[Real, Field(gt=0, lt=1)] = 0.99
    huber_delta: Positive = 3.0
    inverse_temperature: NonNegative = 10.0
