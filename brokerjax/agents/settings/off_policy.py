"""Settings of the agents that learn a Q-function from replay."""

from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from brokerjax.agents.settings.common import ModelFreeSettings, Repeats, SpeedCount
from brokerjax.settings import Count, NonNegative, Positive, Share


class OffPolicySettings(ModelFreeSettings):
    critics: ClassVar[int] = 1

    learning_rate: Positive = 1e-3
    paths: Count = 8
    decisions: Count | None = 500
    replay_size: Count = 40_000
    batch_size: Count = 128
    rounds: Repeats = 40
    critic_steps: Repeats = 1
    target_rate: Share = 0.3

    def check_grid(self, steps: int) -> None:
        if self.replay_size < (added := self.paths * self.decisions_on(steps)):
            raise ValueError(
                f"agent.replay_size={self.replay_size} cannot hold the {added} decisions of one "
                "update. Raise it, or lower agent.paths or agent.decisions."
            )

    @model_validator(mode="after")
    def _feed_forward(self) -> Self:
        if self.network.lstm:
            raise ValueError("replay keeps no sequences: set agent.network.lstm=0")
        return self


class ContinuousSettings(OffPolicySettings):
    learning_rate: Positive = 4e-4
    critic_learning_rate_share: Positive = 3.0
    exploration: Positive = 1.3
    final_exploration_share: Positive = 0.4


class DDPGSettings(ContinuousSettings):
    algorithm: ClassVar = "brokerjax.agents.ddpg:DDPG"

    name: str = "ddpg"


class TD3Settings(ContinuousSettings):
    critics: ClassVar[int] = 2
    algorithm: ClassVar = "brokerjax.agents.td3:TD3"

    name: str = "td3"
    rounds: Repeats = 20
    critic_steps: Repeats = 2
    target_noise: NonNegative = 0.05


class SACSettings(ContinuousSettings):
    critics: ClassVar[int] = 2
    algorithm: ClassVar = "brokerjax.agents.sac:SAC"

    name: str = "sac"


class DQNSettings(OffPolicySettings):
    algorithm: ClassVar = "brokerjax.agents.dqn:DQN"

    name: str = "dqn"
    speeds: SpeedCount = 21
    epsilon: Annotated[Share, Field(gt=0)] = 0.3
    final_exploration_share: Annotated[Share, Field(gt=0)] = 0.2
    rounds: Repeats = 4
    critic_steps: Repeats = 10
    target_rate: Share = 1.0

    @property
    def opposes_noise(self) -> bool:
        # Twins at opposite speeds would show Q's slope at rest, but not where it peaks.
        return False

    @property
    def chooses_from_grid(self) -> bool:
        return True
