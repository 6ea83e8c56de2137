"""Finding a game's answer in float64, or saying why it has none.

Results leave as NumPy arrays: outside `jax.enable_x64`, JAX would truncate them to float32.
"""

from typing import NamedTuple

import jax
import numpy as np

from brokerjax.compute.devices import in_float64, on_host
from brokerjax.compute.programs import Program, on_host_in_float64
from brokerjax.errors import InputError
from brokerjax.exact import riccati
from brokerjax.exact.answers import Answer, LinearAnswer, NoAnswer, OwnAnswer
from brokerjax.exact.probing import misfit, on_simulators_clock
from brokerjax.exact.quadratic import quadratic_game
from brokerjax.game.base import Game, RewardForm
from brokerjax.game.checks import check_method, examples
from brokerjax.game.dynamics import Dynamics
from brokerjax.pytrees import as_float32, take
from brokerjax.settings import PyTree


class Problem(NamedTuple):
    """A game to play, with its answer key if it has one."""

    dynamics: Dynamics
    answer: Answer | None


def _optimum(form: RewardForm, dynamics: Dynamics) -> riccati.Optimum:
    return riccati.optimum(quadratic_game(dynamics, form))


def _action_laws(dynamics: Dynamics, rule: jax.Array, numbers: jax.Array) -> PyTree:
    return riccati.action_laws(quadratic_game(dynamics), rule, numbers)


def _score_rule(dynamics: Dynamics, best: riccati.Optimum, rule: jax.Array) -> riccati.ExactScore:
    return riccati.score_rule(quadratic_game(dynamics), best, rule)


def optimiser(form: RewardForm = "terminal") -> Program[riccati.Optimum]:
    """From the dynamics of a game that is known to be linear-quadratic to its optimum."""
    return on_host_in_float64(_optimum, form)


def linear_answer(best: riccati.Optimum) -> LinearAnswer:
    return LinearAnswer(*map(np.asarray, (best.rule, best.curvature, best.value)))


def is_concave(found: riccati.Optimum) -> bool:
    """False if the payoff can be raised without bound."""
    return bool((np.linalg.eigvalsh(np.nan_to_num(found.curvature, nan=1)) > 0).all())


def action_laws(dynamics: Dynamics, answer: LinearAnswer, numbers: np.ndarray) -> PyTree:
    """The mean of the unclipped optimal action at some steps, and its slope in every shock."""
    return on_host_in_float64(_action_laws)(dynamics, answer.rule, numbers)


def score_rule(dynamics: Dynamics, rule: np.ndarray) -> riccati.ExactScore:
    """The exact payoff, LQ loss and action RMSE of an unclipped linear rule."""
    return on_host_in_float64(_score_rule)(dynamics, optimiser()(dynamics), rule)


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


def _riccati_answer(dynamics: Dynamics) -> LinearAnswer | NoAnswer:
    try:
        if reason := misfit(dynamics):
            return NoAnswer(reason)
    except (ValueError, TypeError, NotImplementedError) as error:
        return NoAnswer(f"its step cannot be differentiated twice in float64 ({error!r:.200})")
    found = optimiser()(dynamics := on_simulators_clock(dynamics))
    if not (is_concave(found) and all(np.isfinite(part).all() for part in found)):
        return NoAnswer("it is linear-quadratic, but its payoff has no single finite maximum")
    reason = misfit(dynamics, np.asarray(found.rule))
    return NoAnswer(reason) if reason else linear_answer(found)


def find_answer(dynamics: Dynamics) -> Answer | NoAnswer:
    """The game's own answer if it brings one, or else that of a linear-quadratic game."""
    with in_float64(), on_host():
        own = _own_answer(dynamics.game)
    return own or _riccati_answer(dynamics)
