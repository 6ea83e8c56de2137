"""Solving a game on ever finer grids, until two of them agree."""

import math
from collections.abc import Sequence

import numpy as np

from brokerjax.compute.programs import Prepared, program
from brokerjax.compute.sharding import Spread
from brokerjax.exact.action_search import Search
from brokerjax.exact.answers import NoAnswer, NumericalAnswer
from brokerjax.exact.grid import GridAnswer, Stage, solve_states
from brokerjax.exact.lattice import lattice_of
from brokerjax.game.actions import action_scales, bounds_of
from brokerjax.numerical.box import Range, fitted_range
from brokerjax.numerical.effort import LEVELS, SURVEYED_PATHS, Effort, most_points, scoring_rule
from brokerjax.numerical.probes import Probes
from brokerjax.numerical.survey import (
    STANDARD_ERRORS,
    Survey,
    Surveyor,
    Workshop,
    if_trusted,
    standard_error,
    yardstick,
)
from brokerjax.pytrees import as_float32
from brokerjax.training.prepared import PreparedGame

MOST_VARIABLES, MOST_ACTIONS = 3, 2
_MOST_FLOATS = 2**25  # in an answer
_FEWEST_LEVELS, _MOST_WIDENINGS, _MOST_ROUNDS = 3, 8, 16
_REACH, _FARTHER = 10, 4  # the search covers this many typical actions, and of the largest played
# Shares of the yardstick: the error that is aimed at, the most that is settled for when refining is
# slow, and what so few paths can never rule out.
_GOAL, _TOLERABLE, _UNSEEN = 0.01, 0.05, 0.001
_SLIGHT_SECONDS, _SLOW_SECONDS = 1, 3


def obstacle(ready: PreparedGame) -> str | None:
    game = ready.game
    if len(game.state_names) > MOST_VARIABLES or len(game.action_names) > MOST_ACTIONS:
        return (
            f"a grid takes at most {MOST_VARIABLES} state variables and {MOST_ACTIONS} actions, "
            f"not {len(game.state_names)} and {len(game.action_names)}"
        )
    if not _fits(ready, _FEWEST_LEVELS - 1):
        return f"a grid of {game.steps} steps would not fit in {_MOST_FLOATS * 4 // 2**20} MB"
    return None


def _fits(ready: PreparedGame, level: int) -> bool:
    game = ready.game
    return most_points(game, level) * game.steps * (1 + len(game.action_names)) <= _MOST_FLOATS


class GridSolver:
    """Making one only probes the game. Its `levels` are those that fit the time allowed."""

    def __init__(self, ready: PreparedGame, workshop: Workshop) -> None:
        self._game, self._workshop, self._pilot = ready.game, workshop, ready.pilot
        self._dynamics, self._floor = as_float32(ready.dynamics), ready.floor
        self._probes = Probes(self._dynamics, self._pilot)
        self._shocks, self._reach = self._probes.shocks(), _REACH * action_scales(self._game)
        self._ranges = self._fitted(self._pilot.x, [None] * len(self._game.state_names))
        spent = np.cumsum([self._effort(level).seconds for level in range(LEVELS)])
        self.seconds = float(spent[_FEWEST_LEVELS - 1])  # at the least
        self._levels = sum(_fits(ready, n) and spent[n] <= workshop.seconds for n in range(LEVELS))
        self._size = most_points(self._game, max(self._levels, _FEWEST_LEVELS) - 1)
        is_cpu = workshop.devices[0].platform == "cpu"
        self._block = self._effort(0).block if is_cpu else self._size
        self._spread = Spread.over(workshop.devices, -(-self._size // self._block))
        self._blocks = -(-self._size // (self._block * self._spread.mesh.size))  # on each device
        self._solve_states = program(solve_states, spread=self._spread._replace(stacked=2))
        self._surveyor = Surveyor(
            list(ready.baselines.values()), SURVEYED_PATHS, workshop, brief=True
        )

    def _effort(self, level: int) -> Effort:
        return Effort.of(self._game, self._shocks, self._ranges, level)

    def _search(self, tries: int = 0, refinements: int = 0) -> Search:
        low, high = bounds_of(self._game, np) or (-np.inf, np.inf)
        rest = np.clip(0 * self._reach, low, high)
        # Between two bounds, everything is searched.
        reach = np.where(np.isfinite(high - low), np.inf, self._reach)
        ends = np.maximum(rest - reach, low), np.minimum(rest + reach, high)
        return as_float32(Search(rest, *ends, np.array(tries), np.array(refinements)))

    def _fitted(self, visited: np.ndarray, earlier: Sequence[Range | None]) -> list[Range]:
        seen, search = self._pilot.x, self._search()
        return [
            fitted_range(index, seen[:, index], visited[:, index], own, self._probes, search)
            for index, own in enumerate(earlier)
        ]

    def _follow(self, answer: GridAnswer, played: Survey) -> bool:
        """Fit the grid to where its policy went. False if that was cramped."""
        largest = np.abs(played.actions - self._search().rest[:, None]).max((0, 2))
        has_room = (largest < 0.9 * self._reach).all()
        # A limit that binds even in states that are never visited bends their neighbours' values.
        tabulated = np.abs(answer.actions - answer.rest[:, None]).max((0, 2))
        wanted = np.clip(_FARTHER * tabulated, _FARTHER * largest, _FARTHER**2 * largest)
        self._reach = np.maximum(self._reach, wanted)
        self._ranges = self._fitted(played.x, self._ranges)
        return bool(has_room) and not any(own.is_cramped for own in self._ranges)

    def _blank(self, effort: Effort) -> tuple[GridAnswer, np.ndarray]:
        """An answer to fill, and its states as [devices, blocks, variables, states]."""
        axes = [own.points(count) for own, count in zip(self._ranges, effort.counts, strict=True)]
        states: np.ndarray = np.reshape(np.meshgrid(*axes, indexing="ij"), (len(axes), -1))
        devices, steps, rest = self._spread.mesh.size, self._game.steps, self._search().rest
        padding = [(0, 0), (0, self._blocks * devices * self._block - states.shape[1])]
        states = np.pad(states, padding, "edge").reshape(len(axes), self._blocks, devices, -1)
        answer = GridAnswer(
            dynamics=self._dynamics,
            lattice=lattice_of(axes),
            values=np.zeros((steps, self._size), np.float32),
            level_drops=np.zeros(steps),
            actions=np.zeros((steps, len(rest), self._size), np.float32),
            rest=rest,
            quadrature=effort.quadrature(0),
            scoring=scoring_rule(self._shocks),
        )
        return as_float32((answer, states.transpose(2, 1, 0, 3)))

    def prepare(self) -> list[Prepared]:
        answer, states = self._blank(self._effort(0))
        stage = Stage(
            self._dynamics,
            np.int32(0),
            answer.lattice,
            answer.values[0],
            np.float32(0),
            answer.quadrature,
        )
        used = np.zeros(len(states), np.int32)
        solving = self._solve_states.prepare(states, used, stage, self._search())
        return [solving, self._surveyor.prepare(answer)]

    def _backward(self, effort: Effort) -> GridAnswer:
        (answer, states), spread, steps = self._blank(effort), self._spread, self._game.steps
        points = math.prod(
            len(own.points(n)) for own, n in zip(self._ranges, effort.counts, strict=True)
        )
        used = np.full(len(states), -(-points // (self._block * len(states))), np.int32)
        placed = spread.place(list(zip(states, used, strict=True)))
        search = self._search(effort.tries, effort.refinements)
        dynamics, lattice, search = spread.share((self._dynamics, answer.lattice, search))
        for number in reversed(range(steps)):
            rule = as_float32(effort.quadrature(number))
            later = answer.values[min(number + 1, steps - 1)].copy()
            stage = Stage(dynamics, np.int32(number), lattice, later, later.max(), rule)
            found = np.asarray(self._solve_states(*placed, stage, search))[:, : used[0]]
            values, *actions = found.transpose(2, 1, 0, 3).reshape(found.shape[2], -1)[:, :points]
            if len(defined := values[np.isfinite(values)]):
                answer.level_drops[number] = np.median(defined)
                # Where the game is undefined or ruinous, a deeper value would only swamp others.
                values = np.fmax(
                    values, max(defined.min(), answer.level_drops[number] + self._floor)
                )
            answer.values[number, :points] = values - answer.level_drops[number]
            answer.actions[number, :, :points] = actions
            self._workshop.show(1 - number / steps, " × ".join(map(str, effort.counts)) + " states")
        return answer

    def solve(self) -> NumericalAnswer | NoAnswer:
        self.prepare()
        level, widenings, coarser = 0, 0, None
        while True:
            answer = self._backward(self._effort(level))
            played = self._surveyor.play(answer)
            if not (played.losses < -self._floor).all():  # a finer grid may do better
                if (level := level + 1) >= max(self._levels, _FEWEST_LEVELS):
                    return NoAnswer("the grid's policy explodes on some paths", is_withheld=True)
                continue
            if not self._follow(answer, played):
                if (widenings := widenings + 1) > _MOST_WIDENINGS:
                    reason = "the grid's policy outgrows every box, as if payoffs had no limit"
                    return NoAnswer(reason, is_withheld=True)
                continue
            payoffs, level = played.ceiling - played.losses, level + 1
            if level >= _FEWEST_LEVELS and coarser is not None:
                regrets, gains = self._surveyor.regrets(answer, played), payoffs - coarser
                scale = yardstick(payoffs.mean(), regrets)
                # Errors fall at least as the spacing squared, so less is left than was last gained.
                left = max(abs(gains.mean()) + standard_error(gains), -np.nanmin(regrets))
                left = max(left, played.ceiling - payoffs.mean())  # promised, but not earned
                if not self._is_worth(level, left, scale):
                    answer = self._measured(answer, level - 1, payoffs, left, scale)
                    return if_trusted(answer, regrets)
            coarser = payoffs

    def _is_worth(self, level: int, left: float, scale: float) -> bool:
        seconds = self._effort(level).seconds
        aim = np.clip(_GOAL * seconds / _SLOW_SECONDS, _GOAL, _TOLERABLE) * scale
        return level < self._levels and (left > aim or seconds < _SLIGHT_SECONDS)

    def _measured(
        self, answer: GridAnswer, level: int, payoffs: np.ndarray, left: float, scale: float
    ) -> GridAnswer:
        """With its value from enough paths for the error that is `left`, and without padding."""
        noise, allowed = STANDARD_ERRORS * standard_error(payoffs), max(_GOAL * scale, left) / 2
        if rounds := int(min((noise / (allowed or np.inf)) ** 2, _MOST_ROUNDS)):
            more = self._surveyor.play(answer, rounds=range(1, 1 + rounds))
            payoffs = np.append(payoffs, more.ceiling - more.losses)
        error = left + STANDARD_ERRORS * standard_error(payoffs) + _UNSEEN * scale
        size = most_points(self._game, level)
        return answer.replace(
            value=np.asarray(payoffs.mean()),
            error=np.asarray(error),
            values=answer.values[:, :size].copy(),
            actions=answer.actions[..., :size].copy(),
        )
