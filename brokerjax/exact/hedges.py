"""Simple hedges that every agent is shown beside, as linear gains of shape [steps, 5]."""

import numpy as np

from brokerjax.game.dynamics import Game


def simple_hedges(game: Game) -> dict[str, np.ndarray]:
    """Never hedge; pass every order on; flatten evenly over the time left."""
    steps = game.parameters.steps
    inventory, _, _, _, uninformed_flow = np.eye(5)
    time_left = np.arange(steps, 0, -1) * game.parameters.dt
    return {
        "no_hedge": np.zeros((steps, 5)),
        "pass_through": np.asarray(game.informed_gains) + uninformed_flow,
        "twap": -inventory / time_left[:, None],
    }
