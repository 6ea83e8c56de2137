"""Scoring many policies on common paths, spread over the devices."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

from brokerjax.agents.minibatches import TEAM
from brokerjax.agents.settings.model_based import SupervisedSettings
from brokerjax.evaluation.measures import Sample
from brokerjax.evaluation.paths import Market, Paths, score_paths
from brokerjax.evaluation.tail import Tail, has_tail, shifted_paths, tail_of
from brokerjax.game.parameters import GameParameters
from brokerjax.programs import Prepared, Program
from brokerjax.pytrees import as_float32, take
from brokerjax.rollout.policy import LinearPolicy, Policy
from brokerjax.rollout.randomness import Stream, stream_key
from brokerjax.runs.assembly import fixed_rules, frozen_policy, market_of, value_of
from brokerjax.runs.config import Config
from brokerjax.runs.hardware import Hardware
from brokerjax.training.sharding import as_placed, over_runs, place

Entry = tuple[GameParameters, Policy]
Scores = dict[str, np.ndarray]


@lru_cache(maxsize=16)
def _program(mesh: Mesh, paths: Paths, held_out: bool) -> Program:
    # Whole blocks, so that a path's score does not depend on how many devices there are.
    block = min(paths.block, paths.total)
    portion = block * -(-paths.total // (block * mesh.shape[TEAM]))

    def score(market: Market, policy: Policy, tail: Tail | None, stream: Any, seed: Any) -> Any:
        own = {"total": portion, "block": block, "first": portion * jax.lax.axis_index(TEAM)}
        key = stream_key(stream, seed)
        return score_paths(market, policy, paths._replace(key=key, **own), tail, held_out)

    mapped = over_runs(score, mesh, per_run=3, shared=2, joined=True)
    return Program(mapped, "score", mesh.devices.shape, paths, held_out)


def paths_of(stream: Stream, config: Config, hardware: Hardware) -> Paths:
    """Less their key. The tail is the answer key's work, so it never helps to choose a policy."""
    evaluation, is_test = config.evaluation, stream == Stream.TEST
    plain = evaluation.paths if is_test else evaluation.selection_paths
    extra = shifted_paths(plain) if is_test and has_tail(config.game) else 0
    block, unroll = hardware.path_block(config.game.steps), hardware.unroll(config)
    return Paths(None, plain + extra, block, unroll=unroll, plain=plain if extra else None)


class Scorer(NamedTuple):
    """A program that scores `at_once` policies on the `paths` of a stream."""

    program: Program
    mesh: Mesh
    at_once: int
    paths: Paths
    stream_and_seed: tuple[np.uint32, np.uint32]

    @classmethod
    def of(cls, policies: int, stream: Stream, config: Config, hardware: Hardware) -> "Scorer":
        paths = paths_of(stream, config, hardware)
        mesh, at_once = hardware.scoring_layout(config, paths, policies)
        held_out = stream == Stream.TEST and isinstance(config.agent, SupervisedSettings)
        stream_and_seed = (np.uint32(stream), np.uint32(config.evaluation.seed))
        return cls(_program(mesh, paths, held_out), mesh, at_once, paths, stream_and_seed)

    def _inputs(self, entry: Entry) -> Any:
        game, policy = entry
        return as_float32((market_of(game), policy, self.paths.plain and tail_of(game)))

    def prepare(self, example: Entry) -> Prepared:
        shapes = as_placed(self.mesh, self._inputs(example), self.at_once)
        return self.program.prepare(*shapes, *self.stream_and_seed)

    def score(self, batch: Sequence[Entry]) -> list[Scores]:
        inputs = [self._inputs(entry) for entry in batch]
        placed = place(self.mesh, inputs + inputs[-1:] * (self.at_once - len(batch)))
        stacked = jax.device_get(self.program(*placed, *self.stream_and_seed))
        return [take(stacked, np.s_[index, : self.paths.total]) for index in range(len(batch))]


def score_all(
    entries: Sequence[Entry], stream: Stream, config: Config, hardware: Hardware
) -> list[Scores]:
    """Each policy's scores in its market, path by path. The entries share their shapes."""
    if not entries:
        return []
    scorer = Scorer.of(len(entries), stream, config, hardware)
    batches = (entries[i : i + scorer.at_once] for i in range(0, len(entries), scorer.at_once))
    with hardware.in_use():
        return [scores for batch in batches for scores in scorer.score(batch)]


def prepare_scoring(example: Entry, policies: int, config: Config, hardware: Hardware) -> None:
    """Start compiling what will score such policies, and the fixed rules beside them."""
    for stream in (Stream.VALIDATION, Stream.TEST):
        Scorer.of(policies, stream, config, hardware).prepare(example)
    rules = rule_entries(config := paths_only(config))
    Scorer.of(len(rules), Stream.TEST, config, hardware).prepare(rules[0])


def paths_only(config: Config) -> Config:
    """The config's game and paths, without its agent. Points that agree in these share scores."""
    return Config(game=config.game, evaluation=config.evaluation)


def rule_entries(config: Config) -> list[Entry]:
    game = config.game
    return [(game, LinearPolicy(gains, game.dt)) for gains in fixed_rules(game).values()]


@lru_cache(maxsize=8)
def rule_scores(config: Config, hardware: Hardware) -> dict[str, Scores]:
    scores = score_all(rule_entries(config), Stream.TEST, config, hardware)
    return dict(zip(fixed_rules(config.game), scores, strict=True))


def baselines(config: Config, hardware: Hardware) -> dict[str, Any]:
    """The `reference` and `baselines` sections of metrics.json, on the config's test paths."""
    scores, value = rule_scores(paths_only(config), hardware), value_of(config.game)
    measures = {name: Sample(by_path, value).summary() for name, by_path in scores.items()}
    reference = {"value": value, **measures.pop("reference")}
    return {"reference": reference, "baselines": measures}


def frozen_scores(trained: Config, judged: Config, hardware: Hardware) -> Scores:
    """What a policy that starts from a frozen rule is measured against; else nothing."""
    if (frozen := frozen_policy(trained)) is None:
        return {}
    config = paths_only(judged)
    entry = (config.game, frozen.replace(action_limit=None))  # the market clips it
    rivals = {
        "frozen": score_all([entry], Stream.TEST, config, hardware)[0],
        "reference": rule_scores(config, hardware)["reference"],
    }
    return {
        f"{rival}_{name}": scores[name]
        for rival, scores in rivals.items()
        for name in scores.keys() & {"payoff", "lq_loss"}
    }
