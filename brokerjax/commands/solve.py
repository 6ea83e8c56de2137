"""`solve`: the answer key as a document."""

import numpy as np

from brokerjax.config.schema import Config
from brokerjax.errors import InputError
from brokerjax.exact.answers import Answer, LinearAnswer, NumericalAnswer
from brokerjax.runs.fingerprints import notice_edits
from brokerjax.runs.games import prepared
from brokerjax.runs.hardware import announced_hardware
from brokerjax.runs.judge import judge_of
from brokerjax.settings import Record
from brokerjax.store.migrations import FORMAT_VERSION


def _rule_record(answer: Answer) -> Record:
    if not isinstance(answer, LinearAnswer):
        return dict.fromkeys(["curvature", "reference_gains", "reference_offsets"])
    rule, curvature = answer.rule, answer.curvature
    if rule.shape[1] == 1:
        rule, curvature = rule[:, 0], curvature[:, 0, 0]
    gains, offsets = np.split(rule, [-1], -1)
    return {"curvature": curvature, "reference_gains": gains, "reference_offsets": offsets[..., 0]}


def answer_key(config: Config) -> Record:
    notice_edits([config.game])
    game, ready = config.game, prepared(config.game)
    with announced_hardware(config).in_use():
        description, answer = (judge := judge_of(config)).description, judge.answer
        if answer is None:
            raise InputError(f"{game.name} has no answer key: {description['why_no_answer']}.")
        more = ready.more_of_the_answer() if answer is ready.answer else {}
    return {
        "format_version": FORMAT_VERSION,
        "game": game.model_dump(),
        "state_names": game.state_names,
        "action_names": game.action_names,
        **description,
        "baseline_regret": answer.baseline_regret if isinstance(answer, NumericalAnswer) else None,
        **_rule_record(answer),
        **more,
    }
