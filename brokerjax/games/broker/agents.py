"""Settings of the agents that only the broker's game has. Importing this does not import JAX."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal

from brokerjax.agents.settings.common import AgentSettings
from brokerjax.agents.settings.model_based import ControllerSettings
from brokerjax.settings import Count, NonNegative, Positive

if TYPE_CHECKING:
    from brokerjax.agents.base import Agent, Given, Spec
    from brokerjax.rollout.policy import Policy


def _knowledge(given: "Given", assumed_cost: float | None) -> tuple[Any, Any, Any]:
    from brokerjax.games.broker.solving import informed_rule

    game: Any = given.game
    return game.simplified(), informed_rule(game), given.linear_reference(assumed_cost).rule


class CertaintyEquivalentSettings(ControllerSettings):
    only_game: ClassVar = "broker"

    name: str = "certainty_equivalent"

    def controller(self, given: "Given") -> "Policy":
        from brokerjax.games.broker.certainty_equivalent import CertaintyEquivalent

        return CertaintyEquivalent(*_knowledge(given, self.assumed_cost))


class KalmanSettings(ControllerSettings):
    only_game: ClassVar = "broker"

    name: str = "kalman"
    information: Literal["partial", "summed"] = "partial"

    def controller(self, given: "Given") -> "Policy":
        from brokerjax.games.broker.kalman import Kalman, filter_matrices

        game, (simplified, informed, rule) = given.game, _knowledge(given, self.assumed_cost)
        matrices = filter_matrices(game, informed, sees_flow=self.information == "partial")
        return Kalman(simplified, informed, rule, matrices, self.information)


class SwitchingSettings(ControllerSettings):
    only_game: ClassVar = "broker"

    name: str = "switching"

    def controller(self, given: "Given") -> "Policy":
        from brokerjax.games.broker.switching import Switching

        usual, ratio = given.game.execution_cost, given.game.regime_ratio or 1.0
        assumed = self.assumed_cost or usual
        cheap, dear = (given.linear_reference(cost) for cost in (assumed / ratio, assumed * ratio))
        return Switching(cheap, dear, usual)


class RecalibrateSettings(AgentSettings):
    only_game: ClassVar = "broker"

    name: str = "recalibrate"
    base_execution_cost: Positive = 1.2e-3
    fill_noise: NonNegative = 0.0
    paths: Count = 1

    @property
    def uses_reference(self) -> bool:
        return True

    @property
    def old_execution_cost(self) -> float:
        return self.base_execution_cost

    def build(self, spec: "Spec") -> "Agent":
        from brokerjax.games.broker.recalibrate import Recalibrate

        return Recalibrate(self, spec.given.game, spec.given.linear_reference())

    def transitions_per_update(self, steps: int) -> int:
        return self.paths * steps

    def working_floats(self, steps: int) -> int:
        return (64 * self.paths + 512) * steps
