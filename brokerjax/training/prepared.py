"""All that is worked out about a game before anyone plays it."""

from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from brokerjax.errors import InputError
from brokerjax.evaluation.rules import Baseline, reference_policy
from brokerjax.exact.answers import Answer, LinearAnswer, NoAnswer
from brokerjax.exact.solution import Problem, find_answer, is_concave, optimiser
from brokerjax.game.actions import action_scales
from brokerjax.game.base import Game, RewardForm
from brokerjax.game.checks import check_game
from brokerjax.game.dynamics import Dynamics, clock
from brokerjax.networks.encoder import Encoder
from brokerjax.networks.pilot import Measured, measure, pilot_run, scaled_state
from brokerjax.networks.settings import NetworkSettings
from brokerjax.pytrees import as_float32
from brokerjax.rollout.faults import Played
from brokerjax.rollout.policy import Policy
from brokerjax.settings import Record

EXPLOSION = 30  # times what is at stake under random actions


class PreparedGame:
    """Each part is derived from the game's `step` when it is first asked for, and then kept.

    A game that needs more than its `step` has a subclass. Any part may raise `InputError`.
    """

    def __init__(self, game: Game) -> None:
        self.game = game

    @classmethod
    @lru_cache(maxsize=64)
    def of(cls, game: Game) -> Self:
        return cls(game)

    def changed(self, **keys: object) -> Self:
        if unknown := keys.keys() - type(self.game).model_fields.keys():
            raise InputError(
                f"The agent assumes another {min(unknown)}, which {self.game.name} lacks."
            )
        return self.of(self.game.model_copy(update=keys))

    @cached_property
    def dynamics(self) -> Dynamics:
        check_game(self.game)
        return Dynamics(self.game, times=clock(self.game))

    @cached_property
    def solution(self) -> Answer | NoAnswer:
        found = find_answer(self.dynamics)
        if isinstance(found, NoAnswer) and self.game.must_be_solved:
            raise InputError(
                f"These game.* values are ill-posed for {self.game.name}: {found.reason}."
            )
        return found

    @property
    def answer(self) -> Answer | None:
        return None if isinstance(self.solution, NoAnswer) else self.solution

    @property
    def value(self) -> float | None:
        return None if self.answer is None else float(self.answer.value)

    @cached_property
    def problem(self) -> Problem:
        """In the simulator's precision."""
        return as_float32(Problem(self.dynamics, self.answer))

    @property
    def simplified(self) -> Self:
        """The nearest game that may have an answer, which controllers and shaping go by."""
        return self

    @property
    def baselines(self) -> dict[str, Policy]:
        return {name: Baseline(self.game, name) for name in self.game.baselines}

    @property
    def rules(self) -> dict[str, Policy]:
        """The baselines, after the `reference` if there is one."""
        if (answer := self.simplified.answer) is None:
            return self.baselines
        return {"reference": reference_policy(self.simplified.game, answer), **self.baselines}

    @cached_property
    def pilot(self) -> Played:
        return pilot_run(self.dynamics)

    @cached_property
    def floor(self) -> np.float32:
        """The mean payoff below which a policy's closed loop counts as exploded."""
        return np.float32(-EXPLOSION * np.sqrt(np.mean(self.pilot.payoffs**2)) or -np.inf)

    @cached_property
    def _scales(self) -> Measured:
        return measure(self.game, self.pilot)

    def encoder(self, network: NetworkSettings, is_blank: bool = False) -> Encoder:
        """A blank one need only have the right shapes, for stored arrays to fill."""
        if network.encoder_keys:
            key = min(network.encoder_keys)
            raise InputError(f"agent.network.{key} does not apply to {self.game.name}.")
        return scaled_state(self.game, network, None if is_blank else self._scales)

    def checked(self) -> Self:
        """Raises, naming the method, unless the game can be traced and stays finite."""
        _ = self.floor, self.solution
        return self

    def training_values(self, form: RewardForm) -> np.ndarray | None:
        """The optimal values of a training reward, in a linear-quadratic game.

        Refuses a form that the game lacks, or that can be raised without bound.
        """
        if form not in (forms := self.dynamics.reward_forms):
            raise InputError(f"{self.game.name} has no {form} reward. Use {' or '.join(forms)}.")
        if not isinstance(self.simplified.answer, LinearAnswer):
            return None
        if not is_concave(found := optimiser(form)(self.simplified.dynamics)):
            raise InputError(
                f"agent.reward={form} has no optimum on a grid of {self.game.steps} steps: "
                "it pays for churning. Train on more steps or use agent.reward=terminal."
            )
        return np.asarray(found.values)

    def check_reward(self, form: RewardForm) -> None:
        if form not in ("terminal", "running"):  # those two sum to the payoff
            self.training_values(form)

    @property
    def usual_gap(self) -> float:
        """Between the values of its first action that a critic is asked to rank."""
        return float(action_scales(self.game)[0]) / 2

    def more_of_the_answer(self) -> Record:
        """What else `solve` prints."""
        return {}

    def seen_names(self, information: str) -> tuple[str, ...]:
        """What an environment shows."""
        game = self.game
        if information != "full":
            raise InputError(f"{game.name} has no information={information}. Use hidden_names.")
        return ("time", "dt", *(name for name in game.state_names if name not in game.hidden_names))

    def outside_name(self, name: str) -> tuple[str, float]:
        """What users call something that a policy observes, and the origin that they add to it."""
        return name, 0.0
