"""`solve`: the answer key as a document."""

import numpy as np

from brokerjax.config.schema import Config
from brokerjax.errors import InputError
from brokerjax.exact.answers import LinearAnswer, OwnAnswer
from brokerjax.exact.solution import solve_game
from brokerjax.games.base import NoAnswer
from brokerjax.runs.assembly import check_playable
from brokerjax.runs.hardware import announced_hardware
from brokerjax.store.files import FORMAT_VERSION
from brokerjax.store.folder import Record


def _rule_record(answer: LinearAnswer | OwnAnswer) -> Record:
    if not isinstance(answer, LinearAnswer):
        return dict.fromkeys(["curvature", "reference_gains", "reference_offsets"])
    rule, curvature = answer.rule, answer.curvature
    if rule.shape[1] == 1:
        rule, curvature = rule[:, 0], curvature[:, 0, 0]
    gains, offsets = np.split(rule, [-1], -1)
    return {"curvature": curvature, "reference_gains": gains, "reference_offsets": offsets[..., 0]}


def answer_key(config: Config) -> Record:
    game = config.game
    with announced_hardware(config).in_use():
        check_playable(game)
        if isinstance(answer := solve_game(game)[1], NoAnswer):
            raise InputError(f"{game.name} has no answer key: {answer.reason}.")
        more = game.more_of_the_answer()
    return {
        "format_version": FORMAT_VERSION,
        "game": game.model_dump(),
        "state_names": game.state_names,
        "action_names": game.action_names,
        "value": answer.value,
        **_rule_record(answer),  # type: ignore[arg-type]
        **more,
    }
