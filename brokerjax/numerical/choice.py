"""Which numerical answer a game gets, if any."""

from collections.abc import Callable, Sequence

import jax
import numpy as np

from brokerjax.exact.answers import NoAnswer, NumericalAnswer
from brokerjax.exact.spreads import convex_game
from brokerjax.numerical.bracket import BracketSolver
from brokerjax.numerical.grid import GridSolver, obstacle
from brokerjax.numerical.survey import Workshop
from brokerjax.training.prepared import PreparedGame

# Estimated seconds on two cores: the most that an answer may take at its roughest, and up to how
# much a grid is refined.
_MOST_SECONDS = {"auto": 40, "asked": 3600}
_REFINING_SECONDS = {"auto": 20, "asked": 80}


def solver_for(
    ready: PreparedGame, kind: str, workshop: Workshop
) -> GridSolver | BracketSolver | NoAnswer:
    dynamics = ready.dynamics
    start = jax.eval_shape(dynamics.start, np.zeros((dynamics.shocks, 1), np.float32))
    if jax.tree.leaves([start.memory[name] for name in dynamics.feeding_back(start, ())]):
        return NoAnswer("the game remembers more than its state variables")
    if kind == "grid":
        return NoAnswer(reason) if (reason := obstacle(ready)) else GridSolver(ready, workshop)
    convex = convex_game(dynamics)
    return convex if isinstance(convex, NoAnswer) else BracketSolver(ready, convex, workshop)


def _duration(seconds: float) -> str:
    return f"{seconds / 60:.0f} minutes" if seconds >= 90 else "a minute"


def numerical_answer(
    ready: PreparedGame,
    method: str,
    devices: Sequence[jax.Device],
    show: Callable[[float, str], None],
) -> NumericalAnswer | NoAnswer:
    """`auto` tries both: first the grid where it is the more accurate, with few variables."""
    manner, failures = "auto" if method == "auto" else "asked", []
    kinds = ["grid", "bracket"][:: 1 if len(ready.game.state_names) < 3 else -1]
    workshop = Workshop(devices, _REFINING_SECONDS[manner], show)
    for kind in kinds if method == "auto" else [method]:
        if isinstance(solver := solver_for(ready, kind, workshop), NoAnswer):
            failures.append(solver)
        elif solver.seconds > _MOST_SECONDS[manner]:
            is_possible = solver.seconds <= _MOST_SECONDS["asked"]
            remedy = f"evaluation.answer={kind} asks for it" if is_possible else "lower game.steps"
            failures.append(
                NoAnswer(f"a {kind} would take about {_duration(solver.seconds)}, so {remedy}")
            )
        elif isinstance(found := solver.solve(), NoAnswer):
            failures.append(found)
        else:
            return found
    reasons = dict.fromkeys(failure.reason for failure in failures)
    return NoAnswer("; ".join(reasons), any(failure.is_withheld for failure in failures))
