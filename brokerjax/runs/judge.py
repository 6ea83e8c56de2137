"""A game together with the answer key by which `evaluation.answer` has it judged.

Agents are built from the prepared game alone, so none ever meets a numerical answer.
"""

from collections.abc import Mapping
from functools import cached_property, lru_cache

import jax
from numpy.typing import ArrayLike

from brokerjax.config.schema import Config
from brokerjax.errors import InputError
from brokerjax.evaluation.rules import Optimal
from brokerjax.evaluation.samples import Sample
from brokerjax.evaluation.tail import Tail, tail_of
from brokerjax.exact.answers import Answer, NoAnswer, NumericalAnswer
from brokerjax.exact.solution import Problem
from brokerjax.pytrees import as_float32
from brokerjax.rollout.policy import Policy
from brokerjax.runs.games import prepared
from brokerjax.runs.hardware import Hardware
from brokerjax.runs.solving import solved
from brokerjax.settings import Record
from brokerjax.store.folder import RunFolder
from brokerjax.training.prepared import PreparedGame


class Judge:
    def __init__(self, ready: PreparedGame, solution: Answer | NoAnswer) -> None:
        self.ready, self.game = ready, ready.game
        self.lack = solution if isinstance(solution, NoAnswer) else None
        self.answer = None if isinstance(solution, NoAnswer) else solution
        self.value = None if self.answer is None else float(self.answer.value)
        self.error = float(solution.error) if isinstance(solution, NumericalAnswer) else None

    @cached_property
    def problem(self) -> Problem:
        """In the simulator's precision."""
        return as_float32(Problem(self.ready.dynamics, self.answer))

    @cached_property
    def tail(self) -> Tail | None:
        return as_float32(tail_of(self.ready.dynamics, self.answer))

    @property
    def rules(self) -> dict[str, Policy]:
        """The baselines, after the `reference` if there is one."""
        ready = self.ready
        if not isinstance(self.answer, NumericalAnswer):
            return ready.rules
        nearest = {} if ready.simplified is ready else {"base_game": ready.rules["reference"]}
        return {"reference": Optimal(self.game, self.answer), **nearest, **ready.baselines}

    def sample(self, scores: Mapping[str, ArrayLike]) -> Sample:
        return Sample(scores, self.value, self.error)

    @property
    def withheld(self) -> str | None:
        is_withheld = self.lack is not None and self.lack.is_withheld
        return (
            f"The answer key cannot be trusted: {self.description['why_no_answer']}."
            if is_withheld
            else None
        )

    @property
    def description(self) -> Record:
        return {
            "answer": self.answer and self.answer.kind,
            "value": self.value,
            "value_error": None if self.answer is None else self.error or 0.0,
            "sees_hidden": list(self.game.hidden_names) if self.answer else [],
            "why_no_answer": self.lack and self.lack.reason,
        }


@lru_cache(maxsize=64)
def _judge(
    ready: PreparedGame, method: str, devices: tuple[jax.Device, ...], may_solve: bool
) -> Judge:
    exact = ready.checked().solution
    if method == "none":
        return Judge(ready, NoAnswer("evaluation.answer is none"))
    if method == "auto" and not isinstance(exact, NoAnswer):
        return Judge(ready, exact)
    if not may_solve:
        return Judge(ready, NoAnswer("this run began without one, but `evaluate` may find one"))
    found = solved(ready, method, devices)
    if isinstance(found, NoAnswer) and not found.is_withheld:
        if method != "auto":
            raise InputError(
                f"evaluation.answer={method} does not suit {ready.game.name}: {found.reason}."
            )
        assert isinstance(exact, NoAnswer)
        found = NoAnswer(
            found.reason if exact.reason in found.reason else f"{exact.reason}; {found.reason}"
        )
    return Judge(ready, found)


def judge_of(config: Config, folder: RunFolder | None = None) -> Judge:
    """Solves the game if need be. A `folder`'s later seeds are judged as its first were."""
    devices, may_solve = (
        Hardware.for_config(config).devices,
        not (folder and folder.is_exact_only()),
    )
    return _judge(prepared(config.game), config.evaluation.answer, devices, may_solve)
