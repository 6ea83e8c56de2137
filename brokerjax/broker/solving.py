"""Solving the broker's game in float64, and refusing settings that have no answer."""

from functools import lru_cache
from typing import NamedTuple

import jax
import numpy as np

from brokerjax.broker.dynamics import BrokerDynamics
from brokerjax.broker.equilibrium import Equilibrium, nash_equilibrium
from brokerjax.broker.game import Broker
from brokerjax.compute.programs import on_host_in_float64
from brokerjax.errors import InputError
from brokerjax.exact import riccati
from brokerjax.exact.answers import LinearAnswer
from brokerjax.exact.quadratic import quadratic_game
from brokerjax.exact.solution import is_concave, linear_answer, optimiser

_REMEDY = (
    "Lower game.impact, or raise game.execution_cost or game.broker_terminal_penalty. "
    "A coarse grid can also fail a valid game: try more game.steps."
)
# Unchecked, for searches that may stray outside valid games.
equilibrium_of = on_host_in_float64(nash_equilibrium)


class Solution(NamedTuple):
    equilibrium: Equilibrium
    answer: LinearAnswer


def _refuse_coarse_grid(game: Broker) -> None:
    for key in ("signal_reversion", "flow_reversion", "resilience"):
        rate = getattr(game, key)
        if rate * game.dt >= 1:
            raise InputError(
                f"game.{key}={rate:g} is too fast for a grid of {game.steps} steps: "
                f"the rate times the step must be below 1. Raise game.steps above "
                f"{rate * game.horizon:.0f} or lower game.{key}."
            )


@lru_cache(maxsize=32)
def solve_broker(game: Broker) -> Solution:
    """For a game with no pieces."""
    _refuse_coarse_grid(game)
    alone = BrokerDynamics(game, np.zeros((game.steps, 5)))
    equilibrium_of.prepare(game)
    optimiser().prepare(alone)  # so that the two compile side by side
    equilibrium = equilibrium_of(game)
    if not is_concave(optimiser()(alone)):
        raise InputError(
            "The broker's payoff is not concave: she could earn without bound from her own "
            f"price impact. {_REMEDY}"
        )
    if (equilibrium.determinants <= 0).any():
        raise InputError(f"The game's equilibrium has a pole before the horizon. {_REMEDY}")
    best = optimiser()(BrokerDynamics(game, equilibrium.informed_gains))
    if not is_concave(best):
        raise InputError(f"The broker has no best response to the informed trader. {_REMEDY}")
    if not all(np.isfinite(part).all() for part in (*equilibrium, *best)):
        raise InputError(
            "The game's solution is not finite. Look for a game.* value of extreme size, "
            "or try more game.steps."
        )
    return Solution(equilibrium, linear_answer(best))


def informed_rule(game: Broker) -> np.ndarray:
    return np.asarray(solve_broker(game.simplified()).equilibrium.informed_gains)


def solve_while_tracing(game: Broker) -> tuple[jax.Array, jax.Array]:
    """The best rule and whether it exists, for controllers inside compiled code.

    It runs in the caller's precision. That is ample for trading, but not for an answer key.
    """
    with jax.default_matmul_precision("highest"):
        equilibrium = nash_equilibrium(game)
        best = riccati.optimum(quadratic_game(BrokerDynamics(game, equilibrium.informed_gains)))
    return best.rule, (equilibrium.determinants > 0).all() & (best.curvature > 0).all()
