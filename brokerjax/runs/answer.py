"""`solve`: the answer key as a document."""

from brokerjax.errors import InputError
from brokerjax.exact.solution import solve_game
from brokerjax.game.parameters import NEUTRAL
from brokerjax.runs.config import Config
from brokerjax.runs.files import FORMAT_VERSION
from brokerjax.runs.folder import Record
from brokerjax.runs.hardware import announced_hardware


def answer_key(config: Config) -> Record:
    if not config.game.has_answer:
        raise InputError(
            f"This market has no closed form. To solve the game without its extensions, leave out "
            f"game.pieces and {', '.join(NEUTRAL)}."
        )
    with announced_hardware(config).in_use():
        solution = solve_game(config.game)
        check = solution.score(solution.nash_broker_gains)
    return {
        "format_version": FORMAT_VERSION,
        "game": config.game.model_dump(),
        "value": solution.reference.value,
        "curvature": solution.reference.curvature,
        "reference_gains": solution.reference.gains,
        "nash_broker_gains": solution.nash_broker_gains,
        "nash_informed_gains": solution.game.informed_gains,
        "grid_check": {"action_rmse": check.action_rmse, "lq_loss": check.lq_loss},
    }
