"""Keys and rules that several algorithms share."""

import math
import pkgutil
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import Field, model_validator

from brokerjax.games.base import Game, RewardForm
from brokerjax.networks.settings import ENCODER_KEYS, NetworkSettings
from brokerjax.settings import Count, Positive, Share, Traced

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
    only_game: ClassVar[str | None] = None

    name: str = ""  # as the config gave it

    def build(self, spec: "Spec") -> "Agent":
        raise NotImplementedError

    def transitions_per_update(self, steps: int) -> int:
        """Simulator steps that one update uses, on a grid of `steps`."""
        raise NotImplementedError

    def working_floats(self, steps: int) -> int:
        """A generous count of the numbers that one update holds at once, in a small game."""
        return 256 * self.transitions_per_update(steps)

    @property
    def uses_reference(self) -> bool:
        """Whether any part of the answer key is handed to the agent."""
        return False

    @property
    def uses_hint(self) -> bool:
        """Whether a known rule is among its networks' inputs."""
        return any(isinstance(value, NetworkSettings) and value.urgency for _, value in self)

    @property
    def takes_one_action(self) -> bool:
        return False

    @property
    def old_execution_cost(self) -> float | None:
        """The cost at which the agent's starting rule was solved, if it has one."""
        return None

    @property
    def training_return(self) -> Return:
        """What its critic, if it has one, learns to predict."""
        return Return()

    @property
    def smooth_paths(self) -> int | None:
        """The paths that an update plays at once, if Newton's method can be expected to solve them.

        That takes a small memory, and actions that vary continuously with the state.
        """
        return None

    @property
    def acting_floats(self) -> int:
        """The numbers that the policy holds to choose one action."""
        return 128

    def newton_floats(self, steps: int) -> int:
        """What the parallel engine adds to `working_floats`."""
        return 0

    @property
    def is_light(self) -> bool:
        """Whether learning from a transition costs about as little as playing it."""
        return False

    def divisible_share(self, steps: int) -> float:
        """Roughly the share of an update's time that several CPU cores can divide."""
        return 0.0

    def check_grid(self, steps: int) -> None:
        """Raise `ValueError` if these settings cannot train on a grid of `steps`."""

    def check_game(self, game: Game) -> None:
        """Raise `ValueError` if the agent cannot play it."""
        if self.only_game not in (None, game.name):
            raise ValueError(f"agent.name={self.name} needs game.name={self.only_game}.")
        if self.takes_one_action and len(game.action_names) > 1:
            raise ValueError(
                f"agent.name={self.name}, as set, chooses from a grid and cannot take several "
                f"actions. {game.name} has {len(game.action_names)}."
            )
        for network in (value for _, value in self if isinstance(value, NetworkSettings)):
            for key in set(ENCODER_KEYS) - set(game.network_keys):
                if getattr(network, key) != NetworkSettings.model_fields[key].default:
                    raise ValueError(f"agent.network.{key} does not apply to {game.name}.")


class GradientSettings(AgentSettings):
    """Agents that train networks on whole episodes."""

    algorithm: ClassVar[str]  # MODULE:NAME of a class with `build(settings, spec)`, imported late
    momentum: ClassVar[float] = 0.9  # Adam's; without it, Adam is RMSProp

    network: NetworkSettings = NetworkSettings()
    optimiser: str = "adam"
    adam_epsilon: Positive = 1e-8
    learning_rate: Positive = 1.6e-3
    final_learning_rate_share: Share = 0.0
    max_gradient_norm: Positive = 0.1
    paths: Count = 2
    decisions: Count | None = None

    def build(self, spec: "Spec") -> "Agent":
        algorithm: Any = pkgutil.resolve_name(self.algorithm)
        return algorithm.build(self, spec)

    @property
    def passes(self) -> Passes:
        return Passes()

    @property
    def grid_size(self) -> int:
        """The values of an action that a network weighs at once."""
        return 0

    @property
    def clips_jointly(self) -> bool:
        return False

    def decisions_on(self, steps: int) -> int:
        """The fewest evenly spaced decisions on the grid that are no fewer than asked for."""
        fewest = min(self.decisions or steps, steps)
        return next(count for count in range(fewest, steps + 1) if steps % count == 0)

    def transitions_per_update(self, steps: int) -> int:
        return self.paths * steps

    def network_floats(self, samples: int) -> int:
        """Weights, optimiser state and activations for a gradient over `samples`."""
        widths = (*self.network.hidden, 4 * self.network.lstm, self.grid_size)
        return 12 * (sum(widths) + 32) * samples + 36 * sum(widths) * max(widths)

    @property
    def smooth_paths(self) -> int | None:
        return None if self.network.lstm else self.paths

    @property
    def acting_floats(self) -> int:
        widths = 2 * sum(self.network.hidden) + 16 * self.network.lstm
        return super().acting_floats + widths

    def newton_floats(self, steps: int) -> int:
        n = self.network
        size = 9 + 4 * n.lstm + 4 * (n.books != "none")  # of what feeds back, at most
        each = 4 * size**2 + 4 * sum(n.hidden) * (1 + size * bool(n.lstm))
        return self.paths * self.decisions_on(steps) * each

    def working_floats(self, steps: int) -> int:
        samples = self.paths * self.decisions_on(steps)
        recorded = 64 * self.paths * steps + 12 * self.network.lstm * samples
        return recorded + self.network_floats(math.ceil(samples / self.passes.minibatches))

    def check_grid(self, steps: int) -> None:
        (_, minibatches, length), decisions = self.passes, self.decisions_on(steps)
        if minibatches * length > decisions:
            raise ValueError(
                f"agent.minibatches × agent.sequence_steps ({minibatches} × {length}) exceeds "
                f"the {decisions} decisions of an episode. Lower one."
            )

    @model_validator(mode="after")
    def _memory_sees_every_step(self) -> Self:
        if self.decisions and (self.network.lstm or self.network.books != "none"):
            raise ValueError("an LSTM and the books must see every step: set agent.decisions=null")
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
