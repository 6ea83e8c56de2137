"""Settings of the agents that are handed the model or its answer."""

from typing import TYPE_CHECKING, ClassVar, Literal, Self

from pydantic import model_validator

from brokerjax.agents.settings.common import AgentSettings, Epochs, GradientSettings, Passes
from brokerjax.settings import Count, Positive

if TYPE_CHECKING:
    from brokerjax.agents.base import Agent, AnswerKey, Spec
    from brokerjax.rollout.policy import Policy


class APGSettings(GradientSettings):
    uses_model: ClassVar[bool] = True
    algorithm: ClassVar = "brokerjax.agents.apg:APG"

    name: str = "apg"
    learning_rate: Positive = 3e-3
    paths: Count = 128
    distribution: Literal["deterministic", "dead_zone"] = "deterministic"
    # For the dead zone alone, inside which an action has no gradient until noise moves it out.
    exploration: Positive = 0.1
    final_exploration_share: Positive = 0.05


class SupervisedSettings(GradientSettings):
    algorithm: ClassVar = "brokerjax.agents.supervised:Supervised"

    name: str = "supervised"
    epochs: Epochs = 1
    minibatches: Count = 20
    sequence_steps: Count = 1

    @property
    def passes(self) -> Passes:
        return Passes(self.epochs, self.minibatches, self.sequence_steps)

    @property
    def uses_reference(self) -> bool:
        return True

    @model_validator(mode="after")
    def _sees_enough(self) -> Self:
        self.refuse_single_steps()

        return self


class ControllerSettings(AgentSettings):
    """Agents that learn nothing."""

    def controller(self, key: "AnswerKey") -> "Policy":
        raise NotImplementedError

    @property
    def follows_market(self) -> bool:
        """Whether, when it is judged in another market, it is told that market's keys."""
        return False

    def build(self, spec: "Spec") -> "Agent":
        from brokerjax.agents.controller import Controller

        return Controller(self.controller(spec.given))

    @property
    def uses_reference(self) -> bool:
        return True

    def transitions_per_update(self, steps: int) -> int:
        return 0
