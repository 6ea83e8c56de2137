"""Finding a game's answer in float64, or saying why it has none.

Results leave as NumPy arrays: outside `jax.enable_x64`, JAX would truncate them to float32.
"""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np

from brokerjax.errors import InputError
from brokerjax.exact import riccati
from brokerjax.exact.answers import Answer, LinearAnswer, OwnAnswer
from brokerjax.exact.quadratic import misfits, quadratic_game
from brokerjax.games.base import Game, NoAnswer, RewardForm
from brokerjax.games.checks import check_method, examples
from brokerjax.games.dynamics import Dynamics
from brokerjax.platforms import in_float64, on_host
from brokerjax.programs import Program
from brokerjax.pytrees import as_float32, take


class Problem(NamedTuple):
    """A game to play, with its answer key if it has one."""

    dynamics: Dynamics
    answer: Answer | None


def run_exactly(program: Program, *arguments: Any) -> Any:
    with in_float64(), on_host():
        return jax.device_get(program(*jax.tree.map(np.asarray, arguments)))


def prepare_exactly(program: Program, *arguments: Any) -> None:
    with in_float64(), on_host():
        program.prepare(*jax.tree.map(np.asarray, arguments))


@cache
def _solver(form: RewardForm) -> Program:
    return Program(
        lambda d: tuple(riccati.optimum(quadratic_game(d, form))), "optimum", form, tuning="some"
    )


_misfits = Program(misfits, "misfits", tuning="some")
_laws = Program(
    lambda d, *rest: riccati.action_laws(quadratic_game(d), *rest), "laws", tuning="some"
)
_scorer = Program(
    lambda d, *rest: tuple(riccati.score_rule(quadratic_game(d), *rest)), "rule", tuning="some"
)


def optimum_of(dynamics: Dynamics, form: RewardForm = "terminal") -> riccati.Optimum:
    """For a game that is known to be linear-quadratic."""
    return riccati.Optimum(*run_exactly(_solver(form), dynamics))


def prepare_optimum(dynamics: Dynamics) -> None:
    prepare_exactly(_solver("terminal"), dynamics)


def is_concave(found: riccati.Optimum) -> bool:
    """False if the payoff can be raised without bound."""
    return bool((np.linalg.eigvalsh(np.nan_to_num(found.curvature, nan=1)) > 0).all())


def action_laws(dynamics: Dynamics, answer: LinearAnswer, numbers: np.ndarray) -> Any:
    """The mean of the unclipped optimal action at some steps, and its slope in every shock."""
    return run_exactly(_laws, dynamics, answer.rule, numbers)


def score_rule(dynamics: Dynamics, rule: np.ndarray) -> riccati.ExactScore:
    """The exact payoff, LQ loss and action RMSE of an unclipped linear rule."""
    return riccati.ExactScore(*run_exactly(_scorer, dynamics, optimum_of(dynamics), rule))


def _own_answer(game: Game) -> OwnAnswer | None:
    try:
        if (solved := game.solve()) is None:
            return None
        value, table = jax.tree.map(lambda part: np.asarray(part, float), solved)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{game.name}.solve raised {error!r}.") from error
    if np.shape(value) or any(leaf.shape[:1] != (game.steps,) for leaf in jax.tree.leaves(table)):
        raise InputError(f"{game.name}.solve should return a value, and a row for each step.")
    (_, state, action, _), row = examples(game), as_float32(take(table, 0))
    check_method(game, "best_action", (row, state), action=action.shape)
    check_method(game, "regret", (row, state, action), regret=())
    return OwnAnswer(game, value, table)


def _linear_answer(dynamics: Dynamics) -> LinearAnswer | NoAnswer:
    game = dynamics.game
    try:
        moves, rewards = run_exactly(_misfits, dynamics)
    except (ValueError, TypeError, NotImplementedError) as error:
        return NoAnswer(f"its step cannot be differentiated twice in float64 ({error!r:.200})")
    if moves.any():
        number, variable = np.argwhere(moves)[0]
        return NoAnswer(
            f"at step {number}, `step` does not make the next {game.state_names[variable]} linear "
            "in the state, the action and the shock"
        )
    if rewards.any():
        number = rewards.argmax()
        methods = "`step` and `final_reward`" if number == game.steps - 1 else "`step`"
        return NoAnswer(f"at step {number}, the reward from {methods} is not quadratic")
    found = optimum_of(dynamics)
    if not (is_concave(found) and all(np.isfinite(part).all() for part in found)):
        return NoAnswer("it is linear-quadratic, but its payoff has no single finite maximum")
    return LinearAnswer(found.rule, found.curvature, found.value)


@lru_cache(maxsize=32)
def solve_game(game: Game) -> tuple[Dynamics, Answer | NoAnswer]:
    """Raises `InputError` if the game cannot be played."""
    dynamics = game.dynamics()
    with in_float64(), on_host():
        answer = game.own_answer() or _own_answer(game)
    if isinstance(answer := answer or _linear_answer(dynamics), NoAnswer) and game.must_be_solved:
        raise InputError(f"These game.* values are ill-posed for {game.name}: {answer.reason}.")
    return dynamics, answer


def problem_of(game: Game) -> Problem:
    dynamics, answer = solve_game(game)
    return Problem(dynamics, None if isinstance(answer, NoAnswer) else answer)


def value_of(game: Game) -> float | None:
    answer = problem_of(game).answer
    return None if answer is None else float(answer.value)


def training_values(game: Game, form: RewardForm) -> np.ndarray | None:
    """The optimal values of a training reward, in a linear-quadratic game.

    Refuses a form that the game lacks, or that can be raised without bound.
    """
    if form not in game.reward_forms:
        raise InputError(f"{game.name} has no {form} reward. Use {' or '.join(game.reward_forms)}.")
    dynamics, answer = problem_of(game.simplified())
    if not isinstance(answer, LinearAnswer):
        return None
    if not is_concave(found := optimum_of(dynamics, form)):
        raise InputError(
            f"agent.reward={form} has no optimum on a grid of {game.steps} steps: "
            "it pays for churning. Train on more steps or use agent.reward=terminal."
        )
    return found.values
