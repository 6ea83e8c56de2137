"""Scoring many policies on common paths, spread over the devices."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

from brokerjax.agents.settings.model_based import SupervisedSettings
from brokerjax.config.schema import Config
from brokerjax.evaluation.measures import Sample
from brokerjax.evaluation.paths import Paths, score_paths
from brokerjax.evaluation.rules import fixed_rules, reference_policy
from brokerjax.evaluation.statistics import HEADLINE
from brokerjax.evaluation.tail import Tail, shifted_paths, tail_of
from brokerjax.exact.solution import Problem, problem_of, value_of
from brokerjax.games.base import Game
from brokerjax.programs import Prepared, Program, Tuning
from brokerjax.pytrees import as_float32, static_part, take
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.randomness import Stream, stream_key
from brokerjax.runs.assembly import frozen_policy
from brokerjax.runs.hardware import Hardware
from brokerjax.teams import TEAM, place_in_team
from brokerjax.training.sharding import as_placed, over_runs, place

_FEW_PATHS = 1000
Entry = tuple[Game, Policy]
Scores = dict[str, np.ndarray]
_Player = tuple[Problem, Policy, Tail | None, Policy | None]  # the last is its teacher


@lru_cache(maxsize=16)
def _program(mesh: Mesh, paths: Paths, is_test: bool, shares: bool) -> Program:
    """With `shares`, a device has places for several policies."""
    # Whole blocks, so that a path's score does not depend on how many devices there are.
    block = min(paths.block, paths.total)
    portion = block * -(-paths.total // (block * mesh.shape[TEAM]))

    def score(player: _Player, is_wanted: jax.Array, stream: Any, seed: Any) -> Any:
        share = {"total": portion, "block": block, "first": portion * place_in_team()}
        problem, policy, tail, teacher = player
        own = paths._replace(key=stream_key(stream, seed), **share)
        scores = score_paths(problem, policy, own, tail, teacher, is_wanted if shares else None)
        return scores if is_test else {"payoff": scores["payoff"]}

    mapped = over_runs(score, mesh, per_run=2, shared=2, joined=True)
    tuning: Tuning = "full" if shares or paths.total > _FEW_PATHS else "some"
    return Program(mapped, "score", mesh.devices.shape, paths, is_test, tuning=tuning)


def paths_of(stream: Stream, config: Config, hardware: Hardware) -> Paths:
    """Less their key. The tail is the answer key's work, so it never helps to choose a policy."""
    evaluation, is_test = config.evaluation, stream == Stream.TEST
    plain = evaluation.paths if is_test else evaluation.selection_paths
    extra = shifted_paths(plain) if is_test and tail_of(config.game) else 0
    block, unroll = hardware.path_block(config.game), hardware.unroll(config)
    return Paths(None, plain + extra, block, unroll=unroll, plain=plain if extra else None)


class Scorer(NamedTuple):
    """A program that scores `at_once` policies on the `paths` of a stream."""

    program: Program
    mesh: Mesh
    at_once: int
    paths: Paths
    stream_and_seed: tuple[np.uint32, np.uint32]
    with_teacher: bool

    @classmethod
    def of(cls, policies: int, stream: Stream, config: Config, hardware: Hardware) -> "Scorer":
        paths = paths_of(stream, config, hardware)
        mesh, at_once = hardware.scoring_layout(config, paths, policies)
        with_teacher = stream == Stream.TEST and isinstance(config.agent, SupervisedSettings)
        stream_and_seed = (np.uint32(stream), np.uint32(config.evaluation.seed))
        program = _program(mesh, paths, stream == Stream.TEST, at_once > mesh.shape["runs"])
        return cls(program, mesh, at_once, paths, stream_and_seed, with_teacher)

    def _inputs(self, entry: Entry) -> _Player:
        game, policy = entry
        teacher = reference_policy(game) if self.with_teacher else None
        tail = tail_of(game) if self.paths.plain else None
        return as_float32((problem_of(game), policy, tail, teacher))

    def prepare(self, example: Entry) -> Prepared:
        shapes = as_placed(self.mesh, (self._inputs(example), np.True_), self.at_once)
        return self.program.prepare(*shapes, *self.stream_and_seed)

    def score(self, batch: Sequence[Entry]) -> list[Scores]:
        # Spread out, so that the teams have equally many places to skip.
        places = np.arange(len(batch)) * self.at_once // len(batch)
        own = dict(zip(places.tolist(), map(self._inputs, batch), strict=True))
        inputs = [(own.get(index, own[0]), np.bool(index in own)) for index in range(self.at_once)]
        stacked = jax.device_get(self.program(*place(self.mesh, inputs), *self.stream_and_seed))
        return [take(stacked, np.s_[index, : self.paths.total]) for index in own]


def score_all(
    entries: Sequence[Entry], stream: Stream, config: Config, hardware: Hardware
) -> list[Scores]:
    """Each policy's scores in its market, path by path; outside a test, only its payoff.

    The entries share their shapes.
    """
    if not entries:
        return []
    scorer = Scorer.of(len(entries), stream, config, hardware)
    batches = (entries[i : i + scorer.at_once] for i in range(0, len(entries), scorer.at_once))
    with hardware.in_use():
        return [scores for batch in batches for scores in scorer.score(batch)]


def prepare_scoring(example: Entry, policies: int, config: Config, hardware: Hardware) -> None:
    """Start compiling what will score such policies."""
    for stream in (Stream.VALIDATION, Stream.TEST):
        Scorer.of(policies, stream, config, hardware).prepare(example)


def prepare_rules(config: Config, hardware: Hardware) -> None:
    for rules in rules_by_shape(config.game):
        scorer = Scorer.of(len(rules), Stream.TEST, paths_only(config), hardware)
        scorer.prepare(next(iter(rules.values())))


def paths_only(config: Config) -> Config:
    """The config's game and paths, without its agent. Points that agree in these share scores."""
    return Config(game=config.game, evaluation=config.evaluation)


def rules_by_shape(game: Game) -> list[dict[str, Entry]]:
    groups: dict[Any, dict[str, Entry]] = {}
    for name, rule in fixed_rules(game).items():
        groups.setdefault(static_part(rule), {})[name] = (game, rule)
    return list(groups.values())


@lru_cache(maxsize=8)
def rule_scores(config: Config, hardware: Hardware) -> dict[str, Scores]:
    scores: dict[str, Scores] = {}
    for rules in rules_by_shape(config.game):
        found = score_all(list(rules.values()), Stream.TEST, config, hardware)
        scores |= zip(rules, found, strict=True)
    return scores


def baselines(config: Config, hardware: Hardware) -> dict[str, Any]:
    """The `reference` and `baselines` sections of metrics.json, on the config's test paths."""
    scores, value = rule_scores(paths_only(config), hardware), value_of(config.game)
    measures = {name: Sample(by_path, value).summary() for name, by_path in scores.items()}
    unknown = dict.fromkeys(HEADLINE) | {"ci95": dict.fromkeys(HEADLINE, (None, None))}
    reference = {"value": value, **measures.pop("reference", unknown)}
    return {"reference": reference, "baselines": measures}


def frozen_scores(trained: Config, judged: Config, hardware: Hardware) -> Scores:
    """What a policy that starts from a frozen rule is measured against; else nothing."""
    if (frozen := frozen_policy(trained)) is None:
        return {}
    config = paths_only(judged)
    entry = (config.game, frozen.within(None))  # the market clips it
    rivals = {
        "frozen": score_all([entry], Stream.TEST, config, hardware)[0],
        "reference": rule_scores(config, hardware)["reference"],
    }
    return {
        f"{rival}_{name}": scores[name]
        for rival, scores in rivals.items()
        for name in scores.keys() & {"payoff", "regret", "lq_loss"}
    }
