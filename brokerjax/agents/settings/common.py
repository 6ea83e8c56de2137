"""Keys and rules that several algorithms share."""

import pkgutil
from typing import TYPE_CHECKING, Annotated, ClassVar, NamedTuple, Self

from pydantic import Field, model_validator

from brokerjax.game.base import Game, RewardForm
from brokerjax.networks.settings import NetworkSettings
from brokerjax.settings import Count, NonNegative, Positive, Share, Traced

if TYPE_CHECKING:
    from brokerjax.agents.base import Agent, Spec

Epochs = Annotated[Count, Field(le=1000)]
Repeats = Annotated[Count, Field(le=100_000)]
SpeedCount = Annotated[Count, Field(ge=2, le=1001)]


class Passes(NamedTuple):
    """How one update's episodes are divided among gradient steps."""

    epochs: int = 1
    minibatches: int = 1
    sequence_steps: int = 1


class Return(NamedTuple):
    reward: RewardForm = "terminal"
    discount: float = 1.0
    is_shaped: bool = False


class AgentSettings(Traced):
    """Fields are the `agent.*` keys, and floats are traced. docs/your-own-agent.md is the guide.

    A subclass needs `build` and `transitions_per_update`.
    """

    uses_model: ClassVar[bool] = False  # whether it takes gradients through the simulator
    uses_log: ClassVar[bool] = False  # whether it learns from `data.path` instead
    wants_hint: ClassVar[bool] = False  # by default, from a game whose encoder has one

    name: str = ""  # as the config gave it

    def build(self, spec: "Spec") -> "Agent":
        raise NotImplementedError

    def transitions_per_update(self, steps: int) -> int:
        """Simulator steps that one update uses, on a grid of `steps`."""
        raise NotImplementedError

    @property
    def uses_reference(self) -> bool:
        """Whether any part of the answer key is handed to the agent."""
        return bool(self.base_game)

    @property
    def base_game(self) -> dict[str, float]:
        """If it starts from a rule that was solved for another game, the keys that differ there."""
        return {}

    @property
    def networks(self) -> dict[str, NetworkSettings]:
        return {key: value for key, value in self if isinstance(value, NetworkSettings)}

    @property
    def chooses_from_grid(self) -> bool:
        return False

    @property
    def training_return(self) -> Return:
        """What its critic, if it has one, learns to predict."""
        return Return()

    def check_grid(self, steps: int) -> None:
        """Raise `ValueError` if these settings cannot train on a grid of `steps`."""

    def check_game(self, game: Game) -> None:
        """Raise `ValueError` if the agent cannot play it."""
        if self.chooses_from_grid and len(game.action_names) > 1:
            raise ValueError(
                f"agent.name={self.name}, as set, chooses from a grid and cannot take several "
                f"actions. {game.name} has {len(game.action_names)}."
            )


class GradientSettings(AgentSettings):
    """Agents that train networks on whole episodes."""

    algorithm: ClassVar[str]  # MODULE:NAME of a class with `build(settings, spec)`, imported late

    network: NetworkSettings = NetworkSettings()
    optimiser: str = "adam"
    momentum: Annotated[NonNegative, Field(lt=1)] = 0.9  # Adam's; without it, Adam is RMSProp
    adam_epsilon: Positive = 1e-8
    learning_rate: Positive = 1.6e-3
    final_learning_rate_share: Share = 0.0
    max_gradient_norm: Positive = 0.1
    paths: Count = 2
    decisions: Count | None = None

    def build(self, spec: "Spec") -> "Agent":
        return pkgutil.resolve_name(self.algorithm).build(self, spec)

    @property
    def passes(self) -> Passes:
        return Passes()

    @property
    def clips_jointly(self) -> bool:
        return False

    def decisions_on(self, steps: int) -> int:
        """The fewest evenly spaced decisions on the grid that are no fewer than asked for."""
        fewest = min(self.decisions or steps, steps)
        return next(count for count in range(fewest, steps + 1) if steps % count == 0)

    def transitions_per_update(self, steps: int) -> int:
        return self.paths * steps

    def check_grid(self, steps: int) -> None:
        (_, minibatches, length), decisions = self.passes, self.decisions_on(steps)
        if minibatches * length > decisions:
            raise ValueError(
                f"agent.minibatches × agent.sequence_steps ({minibatches} × {length}) exceeds "
                f"the {decisions} decisions of an episode. Lower one."
            )

    @model_validator(mode="after")
    def _memory_sees_every_step(self) -> Self:
        if self.decisions and self.network.lstm:
            raise ValueError("an LSTM must see every step: set agent.decisions=null")
        return self

    def refuse_single_steps(self) -> None:
        if self.network.lstm and self.passes.sequence_steps == 1:
            raise ValueError("an LSTM cannot learn from single steps: raise agent.sequence_steps")


class ModelFreeSettings(GradientSettings):
    """Agents that explore, and learn from observations and rewards alone."""

    paired: bool = True
    paired_critic: bool = True
    mirror: bool = True
    reward: RewardForm = "terminal"
    reward_scale: Positive = 1.0
    discount: Share = 1.0
    huber_delta: Positive = 0.004
    critic_learning_rate_share: Positive = 0.75

    @property
    def training_return(self) -> Return:
        return Return(self.reward, self.discount)

    @property
    def fits_differences(self) -> bool:
        return self.paired and self.paired_critic

    @property
    def opposes_noise(self) -> bool:
        """Whether a twin explores by the opposite amount, rather than independently."""
        return self.paired

    def transitions_per_update(self, steps: int) -> int:
        return super().transitions_per_update(steps) * (2 if self.mirror else 1)

    @model_validator(mode="after")
    def _twins_come_in_pairs(self) -> Self:
        if self.paired and self.paths % 2:
            raise ValueError("agent.paths must be even when agent.paired is true")
        return self
