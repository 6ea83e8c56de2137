"""Scoring many policies on common paths, whose shocks are drawn once for all of them."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from brokerjax.agents.settings.model_based import SupervisedSettings
from brokerjax.compute.programs import Prepared, program
from brokerjax.compute.sharding import Spread, map_rows
from brokerjax.config.schema import Config
from brokerjax.evaluation.paths import PathScores, held_out_error, score_shocks
from brokerjax.evaluation.tail import Tail, shift, shifted_paths
from brokerjax.game.dynamics import Dynamics
from brokerjax.pytrees import as_float32, stack, static_part, take
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.randomness import Stream, game_shocks, stream_key
from brokerjax.runs.assembly import frozen_policy
from brokerjax.runs.hardware import Hardware
from brokerjax.runs.judge import Judge
from brokerjax.settings import PyTree

_BRIEF_STEPS = 20_000_000  # simulated in less time than they take to compile
_MOST_GPU_POLICIES = 512  # side by side on one card

Entry = tuple[Judge, Policy]
Scores = dict[str, np.ndarray]


class Trial(NamedTuple):
    """The paths of a stream: first the `plain` ones, and up to the `total` shifted ones."""

    stream: Stream
    seed: int
    plain: int
    total: int
    block: int
    unroll: int

    @classmethod
    def of(cls, stream: Stream, judge: Judge, config: Config, hardware: Hardware) -> "Trial":
        """The tail is the answer key's work, so it never helps to choose a policy."""
        evaluation, is_test = config.evaluation, stream == Stream.TEST
        plain = evaluation.paths if is_test else evaluation.selection_paths
        total = plain + (shifted_paths(plain) if is_test and judge.tail else 0)
        most = hardware.path_block(judge.ready.dynamics)
        even = -(-total // -(-total // most))
        block = min(even + -even % 8, most)  # whole vectors, for a CPU
        return cls(stream, evaluation.seed, plain, total, block, hardware.unroll(config))


def draw(block: int, first: jax.Array, dynamics: Dynamics, *stream_and_seed: ArrayLike) -> PyTree:
    """The numbers and shocks of a block of paths."""
    numbers = first + jnp.arange(block)
    return numbers, game_shocks(dynamics, stream_key(*stream_and_seed), numbers)


def weighted(tail: Tail | None, plain: int, drawn: PyTree) -> tuple[jax.Array, PathScores]:
    """The shocks as played, and how each path counts in a mean."""
    if tail is None:
        return drawn[1], {}
    shocks, weights = shift(tail, plain, *drawn)
    return shocks, {"weight": weights, "is_plain": drawn[0] < plain}


def draw_as_played(trial: Trial, first: jax.Array, dynamics: Dynamics, tail: Tail | None) -> PyTree:
    return weighted(tail, trial.plain, draw(trial.block, first, dynamics, trial.stream, trial.seed))


def _score(trial: Trial, drawn: PyTree, players: PyTree, common_tail: Tail | None) -> PathScores:
    def score(player: PyTree) -> PathScores:
        problem, policy, teacher, tail = player
        shocks, scores = weighted(tail or common_tail, trial.plain, drawn)
        scores |= score_shocks(problem, policy, shocks, unroll=trial.unroll)
        if teacher is not None:
            scores |= held_out_error(problem.dynamics, teacher, policy, shocks)
        return scores if trial.stream == Stream.TEST else {"payoff": scores["payoff"]}

    return map_rows(score, players)


class Scorer:
    """Devices divide the blocks of paths, and any that are left over form more `lanes`.

    A lane takes `each` policies in a call: one on a CPU, whose cache more would overflow.
    """

    def __init__(
        self, entries: Sequence[Entry], trial: Trial, hardware: Hardware, with_teacher: bool = False
    ) -> None:
        self._entries, self._trial, self._with_teacher = entries, trial, with_teacher
        first, devices = entries[0][0], hardware.devices
        self._across = min(-(-trial.total // trial.block), len(devices))
        self.lanes = min(len(devices) // self._across, len(entries))
        self.each = (
            1 if hardware.is_cpu else min(-(-len(entries) // self.lanes), _MOST_GPU_POLICIES)
        )
        self.rounds = -(-trial.total // (self._across * trial.block))
        self._spread = Spread.over(devices, self._across * self.lanes)
        self._own_tails = trial.total > trial.plain and len({judge for judge, _ in entries}) > 1
        self._tail = first.tail if trial.total > trial.plain and not self._own_tails else None
        self._stream = first.problem.dynamics, np.uint32(trial.stream), np.uint32(trial.seed)
        brief = trial.total * first.game.steps * max(len(entries), 4) <= _BRIEF_STEPS
        self._draw = program(draw, trial.block, spread=self._spread, brief=brief)
        spread = self._spread._replace(stacked=2)
        self._score = program(_score, trial._replace(seed=0), spread=spread, brief=brief)
        while self.each > 1 and (needed := self.prepare()[1].bytes) > hardware.memory / 2:
            self.each = max(1, int(self.each * hardware.memory / 2 / needed))

    @property
    def calls(self) -> int:
        """In each round."""
        return -(-len(self._entries) // (self.lanes * self.each))

    def _players(self, first: int) -> PyTree:
        """Those of one lane in one call. The last entry fills any places left over."""

        def player(own: Judge, policy: Policy) -> PyTree:
            teacher = own.ready.rules["reference"] if self._with_teacher else None
            return own.problem, policy, teacher, own.tail if self._own_tails else None

        places = np.minimum(first + np.arange(self.each), len(self._entries) - 1)
        return stack([as_float32(player(*self._entries[place])) for place in places])

    def prepare(self) -> tuple[Prepared, Prepared]:
        items = self._spread.mesh.size
        drawn = self._draw.prepare(np.zeros(items, np.int32), *self._stream)
        players = self._spread.shapes(self._players(0), items)
        return drawn, self._score.prepare(drawn.result, players, self._tail)

    def scores(self) -> list[Scores]:
        trial, spread, across, count = self._trial, self._spread, self._across, len(self._entries)
        calls = []
        for first in range(0, count, self.lanes * self.each):
            lanes = [self._players(first + lane * self.each) for lane in range(self.lanes)]
            calls.append(spread.place([players for players in lanes for _ in range(across)]))
        stream, tail, rounds = spread.share(self._stream), spread.share(self._tail), []
        for first in range(0, trial.total, across * trial.block):
            firsts = np.tile(first + trial.block * np.arange(across, dtype=np.int32), self.lanes)
            drawn = self._draw(firsts, *stream)
            rounds.append(stack(jax.device_get([self._score(drawn, own, tail) for own in calls])))

        def by_policy(scores: np.ndarray) -> np.ndarray:
            split = scores.reshape(len(rounds), -1, across, self.each, trial.block)
            return split.transpose(1, 3, 0, 2, 4).reshape(split.shape[1] * self.each, -1)

        found = jax.tree.map(by_policy, stack(rounds))
        return [take(found, np.s_[index, : trial.total]) for index in range(count)]


def scorer_for(
    entries: Sequence[Entry], stream: Stream, config: Config, hardware: Hardware
) -> Scorer:
    with_teacher = stream == Stream.TEST and isinstance(config.agent, SupervisedSettings)
    return Scorer(
        entries, Trial.of(stream, entries[0][0], config, hardware), hardware, with_teacher
    )


def score_all(
    entries: Sequence[Entry], stream: Stream, config: Config, hardware: Hardware
) -> list[Scores]:
    """Each policy's scores in its game, path by path; outside a test, only its payoff.

    The entries share their shapes.
    """
    with hardware.in_use():
        return scorer_for(entries, stream, config, hardware).scores() if entries else []


def prepare_scoring(
    stacked: Policy, judges: Sequence[Judge], config: Config, hardware: Hardware
) -> None:
    """Start compiling what will score a batch, given the shapes of its policies."""
    if hardware.is_cpu:  # a GPU's programs depend on how many policies there turn out to be
        prepare_rules(judges[0], config, hardware)
        policy = jax.tree.map(lambda leaf: np.zeros(leaf.shape[1:], leaf.dtype), stacked)
        for stream in (Stream.VALIDATION, Stream.TEST):
            scorer_for([(own, policy) for own in judges], stream, config, hardware).prepare()


def rule_scorers(judge: Judge, trial: Trial, hardware: Hardware) -> dict[tuple[str, ...], Scorer]:
    """One for each group of the game's rules that share their shapes, by their names."""
    groups: dict[Hashable, dict[str, Entry]] = {}
    for name, rule in judge.rules.items():
        groups.setdefault(static_part(rule), {})[name] = (judge, rule)
    return {tuple(own): Scorer(list(own.values()), trial, hardware) for own in groups.values()}


def prepare_rules(judge: Judge, config: Config, hardware: Hardware) -> None:
    trial = Trial.of(Stream.TEST, judge, config, hardware)
    for scorer in rule_scorers(judge, trial, hardware).values():
        scorer.prepare()


@lru_cache(maxsize=8)
def _rule_scores(judge: Judge, trial: Trial, hardware: Hardware) -> dict[str, Scores]:
    with hardware.in_use():
        groups = rule_scorers(judge, trial, hardware).items()
        return {k: v for names, own in groups for k, v in zip(names, own.scores(), strict=True)}


def rule_scores(judge: Judge, config: Config, hardware: Hardware) -> dict[str, Scores]:
    return _rule_scores(judge, Trial.of(Stream.TEST, judge, config, hardware), hardware)


def frozen_scores(trained: Config, judge: Judge, judged: Config, hardware: Hardware) -> Scores:
    """What a policy that starts from a frozen rule is measured against; else nothing."""
    if (frozen := frozen_policy(trained)) is None:
        return {}
    entry = (judge, frozen.within(None))  # the game clips it
    rivals = {
        "frozen": score_all([entry], Stream.TEST, judged, hardware)[0],
        "reference": rule_scores(judge, judged, hardware)["reference"],
    }
    return {
        f"{rival}_{name}": scores[name]
        for rival, scores in rivals.items()
        for name in scores.keys() & {"payoff", "regret"}
    }
