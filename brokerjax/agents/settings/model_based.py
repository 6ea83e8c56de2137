"""Settings of the agents that are handed the model or its answer."""

from typing import ClassVar, Literal, Self

from pydantic import model_validator

from brokerjax.agents.settings.common import AgentSettings, Epochs, GradientSettings
from brokerjax.settings import Count, NonNegative, Positive


class APGSettings(GradientSettings):
    uses_model: ClassVar[bool] = True

    name: Literal["apg"] = "apg"
    learning_rate: Positive = 1e-2
    paths: Count = 512


class SupervisedSettings(GradientSettings):
    name: Literal["supervised"] = "supervised"
    epochs: Epochs = 1
    minibatches: Count = 20
    sequence_steps: Count = 1

    @property
    def uses_reference(self) -> bool:
        return True

    @model_validator(mode="after")
    def _teacher_sees_all(self) -> Self:
        if self.network.information != "full":
            raise ValueError("the supervised agent needs agent.network.information=full")
        return self


class ControllerSettings(AgentSettings):
    """Agents that learn nothing."""

    assumed_cost: Positive | None = None

    def transitions_per_update(self, steps: int) -> int:
        return 0

    def working_floats(self, steps: int) -> int:
        return 0


class CertaintyEquivalentSettings(ControllerSettings):
    name: Literal["certainty_equivalent"] = "certainty_equivalent"


class KalmanSettings(ControllerSettings):
    name: Literal["kalman"] = "kalman"
    information: Literal["partial", "summed"] = "partial"


class SwitchingSettings(ControllerSettings):
    name: Literal["switching"] = "switching"


class HedgeSettings(ControllerSettings):
    name: Literal["hedge"] = "hedge"
    rule: Literal["reference", "no_hedge", "pass_through", "twap"] = "reference"


class RecalibrateSettings(AgentSettings):
    name: Literal["recalibrate"] = "recalibrate"
    base_execution_cost: Positive = 1.2e-3
    fill_noise: NonNegative = 0.0
    paths: Count = 1

    def transitions_per_update(self, steps: int) -> int:
        return self.paths * steps

    def working_floats(self, steps: int) -> int:
        return (64 * self.paths + 512) * steps
