"""Showing that a game is linear-quadratic but for a spread and bounds, and so is convex."""

from typing import NamedTuple

import numpy as np

from brokerjax.compute.programs import on_host_in_float64
from brokerjax.exact import riccati
from brokerjax.exact.answers import LinearAnswer, NoAnswer
from brokerjax.exact.foresight import ClosedLoop
from brokerjax.exact.probing import misfit, on_simulators_clock
from brokerjax.exact.quadratic import quadratic_game, spreads_of
from brokerjax.exact.solution import is_concave, linear_answer
from brokerjax.game.dynamics import Dynamics
from brokerjax.settings import PyTree


class ConvexGame(NamedTuple):
    linear: LinearAnswer  # without the spread and the bounds
    spreads: np.ndarray  # [steps, actions]
    loop: ClosedLoop
    loadings: np.ndarray  # [steps, variables, shocks]


def _without_spreads(dynamics: Dynamics) -> PyTree:
    game = quadratic_game(dynamics, spreads=(spreads := spreads_of(dynamics)))
    return spreads, game, riccati.optimum(game)


def convex_game(dynamics: Dynamics) -> ConvexGame | NoAnswer:
    try:
        dynamics = on_simulators_clock(dynamics)
        spreads, game, best = on_host_in_float64(_without_spreads)(dynamics)
        rule = best.rule if all(np.isfinite(part).all() for part in best) else None
        reason = misfit(dynamics, rule, spreads)
    except (ValueError, TypeError, NotImplementedError) as error:
        reason = f"its step cannot be differentiated twice in float64 ({error!r:.200})"
    if reason:
        return NoAnswer(f"a bracket needs a linear-quadratic game with a spread, but {reason}")
    if (spreads < 0).any() or rule is None or not is_concave(best):
        return NoAnswer("the loss is not convex in the actions, so no bracket can be proved")
    size = len(game.start) - 1
    gains, moves = best.rule[..., :size], game.transitions[:, :size]
    pushes = moves[..., size + 1 :]
    loop = ClosedLoop(
        gains, moves[..., :size] + pushes @ gains, pushes, np.linalg.inv(best.curvature)
    )
    return ConvexGame(linear_answer(best), spreads, loop, game.loadings[:, :size])
