"""The schema of a run's config. docs/config.md explains every key."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, SerializeAsAny, field_validator

from brokerjax.agents.settings.common import AgentSettings
from brokerjax.game.base import Game, GridSteps
from brokerjax.logs.schema import CollectSettings, DataSettings
from brokerjax.settings import Count, NonNegative, Positive, Seed, Settings

MAX_SEEDS = 10_000
MAX_UPDATES = 2_000_000  # times the most validations, this still fits 32 bits
PathCount = Annotated[Count, Field(ge=2, le=1_000_000)]
EngineName = Literal["sequential", "parallel"]

# Keys that change how a run is carried out or watched, never its result.
INCIDENTAL_KEYS = (
    "seeds",
    "device",
    "logging.tensorboard",
    "training.checkpoint_seconds",
    "training.memory_gb",
    "training.unroll",
    *(f"collect.{key}" for key in CollectSettings.model_fields),
)


class TrainingSettings(Settings):
    transitions: Count = 4_000_000
    steps: GridSteps | None = None
    force_steps: bool = False
    validations: Annotated[Count, Field(le=1000)] = 10
    checkpoint_seconds: NonNegative = 60.0
    memory_gb: Positive | None = None
    unroll: Annotated[Count, Field(le=64)] | None = None
    engine: Literal["auto", EngineName] = "auto"
    start_from: Annotated[str, Field(min_length=1)] | None = None


class EvaluationSettings(Settings):
    answer: Literal["auto", "grid", "bracket", "none"] = "auto"
    paths: PathCount = 2000
    selection_paths: PathCount = 2000
    validation_paths: PathCount = 64
    seed: Seed = 0


class LoggingSettings(Settings):
    tensorboard: bool = False


def _count_to_list(seeds: object) -> object:
    if isinstance(seeds, list | tuple):
        return seeds
    if isinstance(seeds, int | float) and seeds is not True and seeds in range(1, MAX_SEEDS + 1):
        return range(int(seeds))
    raise ValueError(f"should be a count from 1 to {MAX_SEEDS}, or a list such as [0, 7]")


class Config(Settings):
    game: SerializeAsAny[Game]
    agent: SerializeAsAny[AgentSettings]
    training: TrainingSettings = TrainingSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    logging: LoggingSettings = LoggingSettings()
    data: DataSettings = DataSettings()
    collect: CollectSettings = CollectSettings()
    seeds: Annotated[
        tuple[Seed, ...], Field(min_length=1, max_length=MAX_SEEDS), BeforeValidator(_count_to_list)
    ] = (0, 1, 2, 3, 4)
    device: Literal["auto", "cpu", "gpu"] = "auto"

    @property
    def training_game(self) -> Game:
        """The game on the grid that the agent trains on."""
        game, steps = self.game, self.training.steps or self.game.steps
        if not self.training.force_steps:
            steps = min(steps, game.steps) if game.actions_are_rates else game.steps
        return game.model_copy(update={"steps": max(steps, game.fewest_steps)})

    @property
    def transitions_per_update(self) -> int:
        return self.agent.transitions_per_update(self.training_game.steps)

    @property
    def updates(self) -> int:
        """Whole updates within the budget, which is never exceeded."""
        cost = self.transitions_per_update
        return self.training.transitions // cost if cost else 0

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("lists a seed twice, which would count one run as two")
        return seeds

    def check_trainable(self) -> None:
        """Raise `ValueError` unless the agent, the grid and the budget fit together."""
        self.agent.check_game(self.game)
        if self.data.path and not self.agent.uses_log:
            raise ValueError(
                f"{self.agent.name} does not read data.path. To learn from a log, use one of the "
                "presets bc, bcq, cql, iql and offline-td3."
            )
        if self.agent.uses_log and self.training_game != self.game:
            raise ValueError("An offline agent trains on its log's grid. Set training.steps=null.")
        self.agent.check_grid(self.training_game.steps)
        if self.training.transitions < self.transitions_per_update:
            raise ValueError(
                f"training.transitions={self.training.transitions} is less than one update, "
                f"which takes {self.transitions_per_update}. Raise it or lower agent.paths."
            )
        if self.updates > MAX_UPDATES:
            raise ValueError(
                f"training.transitions makes {self.updates} updates, and the limit is "
                f"{MAX_UPDATES}. Lower it or raise agent.paths."
            )
