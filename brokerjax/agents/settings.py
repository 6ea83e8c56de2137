"""Config section `agent`, one class for each algorithm. docs/config.md explains every key."""

from abc import abstractmethod
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from brokerjax.game.parameters import RewardForm
from brokerjax.networks.settings import NetworkSettings
from brokerjax.settings import Count, NonNegative, Positive, Settings, Share, Whole


class AgentSettings(Settings):
    """What the runner must know about an agent before it loads JAX."""

    @abstractmethod
    def transitions_per_update(self, steps: int) -> int:
        """Simulator steps that one update uses, on a grid of `steps`."""

    @abstractmethod
    def working_floats(self, steps: int) -> int:
        """A generous count of the numbers that one update holds at once."""

    @property
    def uses_reference(self) -> bool:
        """Whether any part of the answer key is handed to the agent."""
        return True

    @property
    def old_execution_cost(self) -> float | None:
        """The cost at which the agent's starting rule was solved, if it has one."""
        return getattr(self, "base_execution_cost", None)

    def check_grid(self, steps: int) -> None:
        """Raise `ValueError` if these settings cannot train on a grid of `steps`."""


class MinibatchSettings(AgentSettings):
    """Agents that play whole episodes, then take gradient steps on minibatches of them."""

    network: NetworkSettings = NetworkSettings()
    learning_rate: Positive = 1.6e-3
    final_learning_rate_share: Share = 0.0
    max_gradient_norm: Positive = 0.1
    paths: Count = 2
    epochs: Annotated[Count, Field(le=1000)] = 1
    minibatches: Count = 20
    sequence_steps: Count = 1

    def transitions_per_update(self, steps: int) -> int:
        return self.paths * steps

    def working_floats(self, steps: int) -> int:
        network, samples = self.network, self.paths * steps
        widths = (*network.hidden, 4 * network.lstm)
        weights = 3 * sum(width * max(widths) for width in widths)
        activations = 12 * (sum(widths) + 32) * max(samples // self.minibatches, self.paths)
        return samples * (64 + 12 * network.lstm) + activations + 12 * weights

    def check_grid(self, steps: int) -> None:
        if self.minibatches * self.sequence_steps > steps:
            raise ValueError(
                f"agent.minibatches × agent.sequence_steps ({self.minibatches} × "
                f"{self.sequence_steps}) exceeds the {steps} steps of an episode. Lower one."
            )

    @model_validator(mode="after")
    def _memory_needs_sequences(self) -> Self:
        if self.network.lstm and self.sequence_steps == 1:
            raise ValueError("an LSTM cannot learn from single steps: raise agent.sequence_steps")
        return self


class PPOSettings(MinibatchSettings):
    name: Literal["ppo"] = "ppo"

    paired: bool = True
    paired_critic: bool = True
    mirror: bool = True
    reward: RewardForm = "terminal"
    reward_scale: Positive = 1.0
    discount: Share = 1.0
    gae_lambda: Share | None = None
    advantage_memory: Positive = 0.02
    critic_memory: Positive = 0.06
    advantage_scaling: Literal["robust", "standardise"] = "robust"
    exploration: Positive = 1.8
    final_exploration_share: Positive = 0.2
    learn_exploration: bool = False
    entropy_bonus: NonNegative = 0.0
    clip_range: Positive = 0.2
    huber_delta: Positive = 0.004
    critic_learning_rate_share: Positive = 0.75
    joint_gradient_clip: bool = False
    critic_warmup_updates: Annotated[Whole, Field(ge=0, le=10**6)] = 0
    shaping: bool = False
    base_execution_cost: Positive | None = None

    @property
    def uses_reference(self) -> bool:
        return self.shaping or self.base_execution_cost is not None

    def transitions_per_update(self, steps: int) -> int:
        return super().transitions_per_update(steps) * (2 if self.mirror else 1)

    @model_validator(mode="after")
    def _switches_agree(self) -> Self:
        if self.paired and self.paths % 2:
            raise ValueError("agent.paths must be even when agent.paired is true")
        if self.paired and self.learn_exploration:
            raise ValueError(
                "twins explore by the same amount, so they cannot teach it: set "
                "agent.learn_exploration=false or agent.paired=false"
            )
        if self.base_execution_cost is not None and self.network.information == "partial":
            raise ValueError("a base policy needs agent.network.information=full")
        return self


class SupervisedSettings(MinibatchSettings):
    name: Literal["supervised"] = "supervised"

    @model_validator(mode="after")
    def _teacher_sees_all(self) -> Self:
        if self.network.information == "partial":
            raise ValueError("the supervised agent needs agent.network.information=full")
        return self


class CertaintyEquivalentSettings(AgentSettings):
    name: Literal["certainty_equivalent"] = "certainty_equivalent"

    def transitions_per_update(self, steps: int) -> int:
        return 0

    def working_floats(self, steps: int) -> int:
        return 0


class RecalibrateSettings(AgentSettings):
    name: Literal["recalibrate"] = "recalibrate"
    base_execution_cost: Positive = 1.2e-3
    fill_noise: NonNegative = 0.0
    paths: Count = 1

    def transitions_per_update(self, steps: int) -> int:
        return self.paths * steps

    def working_floats(self, steps: int) -> int:
        return (64 * self.paths + 512) * steps


_Agents = PPOSettings | SupervisedSettings | CertaintyEquivalentSettings | RecalibrateSettings
AnyAgentSettings = Annotated[_Agents, Field(discriminator="name")]
AGENT_SETTINGS: dict[str, type[AgentSettings]] = {
    section.model_fields["name"].default: section for section in get_args(_Agents)
}
