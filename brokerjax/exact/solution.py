"""Solve a game in float64, refusing those that have no answer.

Results leave as NumPy arrays: outside `jax.enable_x64`, JAX would truncate them to float32.
"""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np

from brokerjax.errors import InputError
from brokerjax.exact.equilibrium import Equilibrium, nash_equilibrium
from brokerjax.exact.quadratic import quadratic_game
from brokerjax.exact.reference import (
    ExactScore,
    Reference,
    action_sensitivities,
    best_response,
    score_linear_policy,
)
from brokerjax.game.dynamics import Game
from brokerjax.game.parameters import GameParameters, RewardForm
from brokerjax.game.rewards import ValueFunction
from brokerjax.platforms import in_float64_on_cpu
from brokerjax.programs import Program

_nash_equilibrium = Program(lambda p: tuple(nash_equilibrium(p)), "equilibrium")

_REMEDY = (
    "Lower game.impact, or raise game.execution_cost or game.broker_terminal_penalty. "
    "A coarse grid can also fail a valid game: try more game.steps."
)


class Solution(NamedTuple):
    game: Game
    reference: Reference
    nash_broker_gains: np.ndarray

    def score(self, gains: np.ndarray) -> ExactScore:
        """The exact payoff, LQ loss and action RMSE of the unclipped policy gains[n]·x."""
        with in_float64_on_cpu():
            return jax.device_get(_score(self.game, self.reference, gains))


@jax.jit
def _score(game: Game, reference: Reference, gains: jax.Array) -> ExactScore:
    return score_linear_policy(quadratic_game(game), reference, gains)


@cache
def _responder(form: RewardForm) -> Program:
    def respond(game: Game) -> Any:
        return tuple(map(tuple, best_response(quadratic_game(game, form))))

    return Program(respond, "respond", form)


def _respond(game: Game, form: RewardForm) -> tuple[Reference, ValueFunction]:
    with in_float64_on_cpu():
        reference, value = jax.device_get(_responder(form)(game))
    return Reference(*reference), ValueFunction(*value)


def _refuse_coarse_grid(parameters: GameParameters) -> None:
    for key in ("signal_reversion", "flow_reversion", "resilience"):
        rate = getattr(parameters, key)
        if rate * parameters.dt >= 1:
            raise InputError(
                f"game.{key}={rate:g} is too fast for a grid of {parameters.steps} steps: "
                f"the rate times the step must be below 1. Raise game.steps above "
                f"{rate * parameters.horizon:.0f} or lower game.{key}."
            )


@lru_cache(maxsize=32)
def solve_game(parameters: GameParameters) -> Solution:
    """The informed trader's rule and the broker's answer key, with no pieces in play.

    Raises `InputError` if there is none.
    """
    _refuse_coarse_grid(parameters)
    with in_float64_on_cpu():
        _nash_equilibrium.prepare(parameters)  # each compiles while the next is traced
        no_rule: Any = np.zeros((parameters.steps, 5))
        _responder("terminal").prepare(Game(parameters, no_rule))
        equilibrium = Equilibrium(*jax.device_get(_nash_equilibrium(parameters)))
    game = Game(parameters, equilibrium.informed_gains)

    alone, _ = _respond(Game(parameters, no_rule), "terminal")
    if (alone.curvature <= 0).any():
        raise InputError(
            "The broker's payoff is not concave: she could earn without bound from her own "
            f"price impact. {_REMEDY}"
        )
    if (equilibrium.determinants <= 0).any():
        raise InputError(f"The game's equilibrium has a pole before the horizon. {_REMEDY}")
    reference, _ = _respond(game, "terminal")
    if (reference.curvature <= 0).any():
        raise InputError(f"The broker has no best response to the informed trader. {_REMEDY}")
    if not all(np.isfinite(np.asarray(part)).all() for part in (*equilibrium, *reference)):
        raise InputError(
            "The game's solution is not finite. Look for a game.* value of extreme size, "
            "or try more game.steps."
        )
    return Solution(game, reference, np.asarray(equilibrium.broker_gains))


def _sensitivities(game: Game, gains: jax.Array, numbers: jax.Array) -> Any:
    return action_sensitivities(quadratic_game(game), gains, numbers)


_sensitivities_program = Program(_sensitivities, "sensitivities")


def optimal_action_laws(solution: Solution, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the unclipped optimal action at some steps, and its slope in every shock."""
    with in_float64_on_cpu():
        return jax.device_get(
            _sensitivities_program(solution.game, solution.reference.gains, numbers)
        )


def informed_rule(parameters: GameParameters) -> np.ndarray:
    """The informed trader's gains, unchecked, for searches that may stray outside valid games."""
    with in_float64_on_cpu():
        return np.asarray(Equilibrium(*_nash_equilibrium(parameters)).informed_gains)


def training_value(game: Game, form: RewardForm) -> ValueFunction:
    """The optimal value of a training reward. Refuses one that can be raised without bound."""
    reference, value = _respond(game, form)
    if not (reference.curvature > 0).all():
        raise InputError(
            f"agent.reward={form} has no optimum on a grid of {game.parameters.steps} steps: "
            "it pays for churning. Train on more steps or use agent.reward=terminal."
        )
    return value


def solve_while_tracing(parameters: GameParameters) -> tuple[jax.Array, jax.Array]:
    """The best response's gains and whether they exist, for controllers inside compiled code.

    It runs in the caller's precision. That is ample for trading, but not for an answer key.
    """
    with jax.default_matmul_precision("highest"):
        equilibrium = nash_equilibrium(parameters)
        reference, _ = best_response(quadratic_game(Game(parameters, equilibrium.informed_gains)))
    return reference.gains, (equilibrium.determinants > 0).all() & (reference.curvature > 0).all()
