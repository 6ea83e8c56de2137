"""Simple hedges that every agent is shown beside."""

import numpy as np

from brokerjax.games.broker.game import Broker
from brokerjax.games.broker.solving import informed_rule
from brokerjax.games.linear import rule_of_gains


def simple_hedges(game: Broker) -> dict[str, np.ndarray]:
    """Never hedge; pass every order on; flatten evenly over the time left."""
    inventory, _, _, _, uninformed_flow = np.eye(5)
    time_left = np.arange(game.steps, 0, -1) * game.dt
    gains = {
        "no_hedge": np.zeros((game.steps, 5)),
        "pass_through": informed_rule(game) + uninformed_flow,
        "twap": -inventory / time_left[:, None],
    }
    return {name: rule_of_gains(own) for name, own in gains.items()}
