"""What is worked out about the broker's game, whose step reads the informed trader's rule."""

from functools import cached_property
from typing import Self

import numpy as np

from brokerjax.broker.dynamics import BrokerDynamics
from brokerjax.broker.encoder import BrokerEncoder
from brokerjax.broker.game import NEUTRAL, SEEN, Broker
from brokerjax.broker.pieces import pieces_of
from brokerjax.broker.solving import informed_rule, solve_broker
from brokerjax.errors import InputError
from brokerjax.evaluation.rules import linear_policy
from brokerjax.exact.answers import Answer, NoAnswer
from brokerjax.exact.solution import score_rule
from brokerjax.game.dynamics import clock
from brokerjax.game.linear import rule_of_gains
from brokerjax.networks.settings import NetworkSettings
from brokerjax.rollout.policy import Policy
from brokerjax.settings import Record
from brokerjax.training.prepared import PreparedGame


class PreparedBroker(PreparedGame):
    game: Broker

    @cached_property
    def dynamics(self) -> BrokerDynamics:
        pieces_of(self.game)  # refuses one that cannot be loaded
        return BrokerDynamics(self.game, informed_rule(self.game), clock(self.game))

    @cached_property
    def solution(self) -> Answer | NoAnswer:
        game = self.dynamics.game
        extensions = [key for key, off in NEUTRAL.items() if getattr(game, key) not in (None, off)]
        if extensions := extensions + ["pieces"] * bool(game.pieces):
            return NoAnswer(f"there is no closed form with game.{' and game.'.join(extensions)}")
        return solve_broker(game.simplified()).answer

    @property
    def simplified(self) -> Self:
        return self.of(self.game.simplified())

    @property
    def baselines(self) -> dict[str, Policy]:
        game, (inventory, _, _, _, uninformed_flow) = self.game, np.eye(5)
        gains = {
            "no_hedge": np.zeros((game.steps, 5)),
            "pass_through": informed_rule(game) + uninformed_flow,
            "twap": -inventory / (np.arange(game.steps, 0, -1)[:, None] * game.dt),
        }
        return {name: linear_policy(game, rule_of_gains(own)) for name, own in gains.items()}

    def encoder(self, network: NetworkSettings, is_blank: bool = False) -> BrokerEncoder:
        return BrokerEncoder.of(self.game, network)

    def checked(self) -> Self:
        """Only a user's piece could make this step misbehave, so others are spared the pilot."""
        _ = self.solution
        return super().checked() if self.game.pieces else self

    @property
    def usual_gap(self) -> float:
        """The published 20 in the default game, and the same share of a typical speed in others."""
        return 20 * (self.game.action_scale / Broker().action_scale)

    def more_of_the_answer(self) -> Record:
        broker_gains, informed_gains, _ = solve_broker(self.simplified.game).equilibrium
        check = score_rule(self.simplified.dynamics, rule_of_gains(broker_gains))
        return {
            "nash_broker_gains": broker_gains,
            "nash_informed_gains": informed_gains,
            "grid_check": {"action_rmse": check.action_rmse, "lq_loss": check.lq_loss},
        }

    def seen_names(self, information: str) -> tuple[str, ...]:
        if information not in SEEN:
            raise InputError(f"information={information!r} should be one of: {', '.join(SEEN)}.")
        return SEEN[information]

    def outside_name(self, name: str) -> tuple[str, float]:
        return ("midprice", self.game.initial_price) if name == "price_change" else (name, 0.0)
