"""From a game's keys to all that is worked out about it."""

from functools import cached_property

from brokerjax.broker.game import Broker
from brokerjax.broker.prepared import PreparedBroker
from brokerjax.exact.answers import NoAnswer
from brokerjax.game.base import Game
from brokerjax.game.dynamics import clock
from brokerjax.games.gymnax import GymnaxDynamics, GymnaxGame
from brokerjax.training.prepared import PreparedGame


class _PreparedGymnax(PreparedGame):
    game: GymnaxGame
    solution = NoAnswer("a gymnax environment keeps its state to itself")

    @cached_property
    def dynamics(self) -> GymnaxDynamics:
        return GymnaxDynamics(self.game, times=clock(self.game))


def prepared(game: Game) -> PreparedGame:
    if isinstance(game, Broker):
        return PreparedBroker.of(game)
    return (_PreparedGymnax if isinstance(game, GymnaxGame) else PreparedGame).of(game)
