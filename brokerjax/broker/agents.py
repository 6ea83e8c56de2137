"""Settings of the agents that hedge by a solved rule. Importing this does not import JAX."""

from typing import TYPE_CHECKING, Literal, cast

from brokerjax.agents.settings.common import AgentSettings
from brokerjax.agents.settings.model_based import ControllerSettings
from brokerjax.broker.game import Broker
from brokerjax.broker.settings import BaseCost, at_cost
from brokerjax.game.base import Game
from brokerjax.settings import Count, NonNegative, Positive

if TYPE_CHECKING:
    from brokerjax.agents.base import Agent, AnswerKey, Spec
    from brokerjax.rollout.policy import Policy


class _AssumesCost(ControllerSettings):
    assumed_cost: Positive | None = None


class HedgeSettings(_AssumesCost):
    """Plays the reference or a baseline, in any game."""

    name: str = "hedge"
    rule: str = "reference"

    @property
    def follows_market(self) -> bool:
        return self.rule != "reference"

    def controller(self, key: "AnswerKey") -> "Policy":
        return key.rule(self.rule, **at_cost(self.assumed_cost))


class _BrokerOnly(AgentSettings):
    def check_game(self, game: Game) -> None:
        if not isinstance(game, Broker):
            raise ValueError(f"agent.name={self.name} needs game.name=broker.")


class CertaintyEquivalentSettings(_AssumesCost, _BrokerOnly):
    name: str = "certainty_equivalent"

    def controller(self, key: "AnswerKey") -> "Policy":
        from brokerjax.broker.certainty_equivalent import CertaintyEquivalent
        from brokerjax.broker.solving import informed_rule

        game, best = cast(Broker, key.game), key.linear_reference(**at_cost(self.assumed_cost))
        return CertaintyEquivalent(game.simplified(), informed_rule(game), best.rule)


class KalmanSettings(_AssumesCost, _BrokerOnly):
    name: str = "kalman"
    information: Literal["partial", "summed"] = "partial"

    def controller(self, key: "AnswerKey") -> "Policy":
        from brokerjax.broker.kalman import Kalman, filter_matrices
        from brokerjax.broker.solving import informed_rule

        game, best = cast(Broker, key.game), key.linear_reference(**at_cost(self.assumed_cost))
        matrices = filter_matrices(game, informed_rule(game), self.information == "partial")
        return Kalman(game.simplified(), informed_rule(game), best.rule, matrices, self.information)


class SwitchingSettings(_AssumesCost, _BrokerOnly):
    name: str = "switching"

    def controller(self, key: "AnswerKey") -> "Policy":
        from brokerjax.broker.switching import Switching

        game = cast(Broker, key.game)
        assumed, ratio = self.assumed_cost or game.execution_cost, game.regime_ratio or 1.0
        cheap, dear = (
            key.linear_reference(**at_cost(c)) for c in (assumed / ratio, assumed * ratio)
        )
        return Switching(cheap, dear, game.execution_cost)


class RecalibrateSettings(BaseCost, _BrokerOnly):
    name: str = "recalibrate"
    base_execution_cost: Positive = 1.2e-3
    fill_noise: NonNegative = 0.0
    paths: Count = 1

    def build(self, spec: "Spec") -> "Agent":
        from brokerjax.broker.recalibrate import Recalibrate

        believed, frozen = cast(Broker, spec.given.game), spec.given.linear_reference()
        return Recalibrate(believed, frozen, self.fill_noise, self.paths)

    def transitions_per_update(self, steps: int) -> int:
        return self.paths * steps
