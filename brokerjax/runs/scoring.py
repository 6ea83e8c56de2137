"""Scoring many policies on common paths, spread over the devices."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

from brokerjax.agents.minibatches import TEAM
from brokerjax.agents.settings.model_based import SupervisedSettings
from brokerjax.evaluation.paths import Market, Paths, score_paths
from brokerjax.evaluation.statistics import summarise_paths
from brokerjax.programs import Prepared, Program
from brokerjax.pytrees import as_float32, take
from brokerjax.rollout.policy import LinearPolicy, Policy
from brokerjax.rollout.randomness import Stream, stream_key
from brokerjax.runs.assembly import fixed_rules, frozen_policy, market_of
from brokerjax.runs.config import Config
from brokerjax.runs.hardware import Hardware
from brokerjax.training.sharding import as_placed, over_runs, place

Entry = tuple[Market, Policy]
Scores = dict[str, np.ndarray]


@lru_cache(maxsize=16)
def _program(mesh: Mesh, count: int, block: int, unroll: int, held_out: bool) -> Program:
    # Whole blocks, so that a path's score does not depend on how many devices there are.
    block = min(block, count)
    portion = block * -(-count // (block * mesh.shape[TEAM]))

    def score(market: Market, policy: Policy, stream: Any, seed: Any) -> dict[str, jax.Array]:
        first = portion * jax.lax.axis_index(TEAM)
        paths = Paths(stream_key(stream, seed), portion, block, first, unroll)
        return score_paths(market, policy, paths, held_out)

    mapped = over_runs(score, mesh, per_run=2, shared=2, joined=True)
    return Program(mapped, "score", mesh.devices.shape, portion, block, unroll, held_out)


class Scorer(NamedTuple):
    """A program that scores `at_once` policies on the `paths` of a stream."""

    program: Program
    mesh: Mesh
    at_once: int
    paths: int
    stream_and_seed: tuple[np.uint32, np.uint32]

    @classmethod
    def of(cls, policies: int, stream: Stream, config: Config, hardware: Hardware) -> "Scorer":
        evaluation, is_test = config.evaluation, stream == Stream.TEST
        paths = evaluation.paths if is_test else evaluation.selection_paths
        mesh, at_once = hardware.scoring_layout(config, paths, policies)
        held_out = is_test and isinstance(config.agent, SupervisedSettings)
        block = hardware.path_block(config.game.steps)
        program = _program(mesh, paths, block, hardware.unroll(config), held_out)
        return cls(program, mesh, at_once, paths, (np.uint32(stream), np.uint32(evaluation.seed)))

    def prepare(self, example: Entry) -> Prepared:
        shapes = as_placed(self.mesh, as_float32(example), self.at_once)
        return self.program.prepare(*shapes, *self.stream_and_seed)

    def score(self, batch: Sequence[Entry]) -> list[Scores]:
        padded = [*batch, *[batch[-1]] * (self.at_once - len(batch))]
        stacked = self.program(*place(self.mesh, as_float32(padded)), *self.stream_and_seed)
        stacked = jax.device_get(stacked)
        return [take(stacked, np.s_[index, : self.paths]) for index in range(len(batch))]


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
    Scorer.of(policies, Stream.TEST, config, hardware).prepare(example)
    rules = rule_entries(config := paths_only(config))
    Scorer.of(len(rules), Stream.TEST, config, hardware).prepare(rules[0])


def paths_only(config: Config) -> Config:
    """The config's game and paths, without its agent. Points that agree in these share scores."""
    return Config(game=config.game, evaluation=config.evaluation)


def rule_entries(config: Config) -> list[Entry]:
    rules, market = fixed_rules(config.game), market_of(config.game)
    return [(market, LinearPolicy(gains, config.game.dt)) for gains in rules.values()]


@lru_cache(maxsize=8)
def rule_scores(config: Config, hardware: Hardware) -> dict[str, Scores]:
    scores = score_all(rule_entries(config), Stream.TEST, config, hardware)
    return dict(zip(fixed_rules(config.game), scores, strict=True))


def baselines(config: Config, hardware: Hardware) -> dict[str, Any]:
    """The `reference` and `baselines` sections of metrics.json, on the config's test paths."""
    scores = rule_scores(paths_only(config), hardware)
    measures = {name: summarise_paths(by_path) for name, by_path in scores.items()}
    reference = {"value": market_of(config.game).reference.value, **measures.pop("reference")}
    return {"reference": reference, "baselines": measures}


def frozen_scores(trained: Config, judged: Config, hardware: Hardware) -> Scores:
    """What a policy that starts from a frozen rule is measured against; else nothing."""
    if (frozen := frozen_policy(trained)) is None:
        return {}
    config = paths_only(judged)
    (scores,) = score_all([(market_of(config.game), frozen)], Stream.TEST, config, hardware)
    return {
        "frozen_payoff": scores["payoff"],
        "frozen_lq_loss": scores["lq_loss"],
        "reference_payoff": rule_scores(config, hardware)["reference"]["payoff"],
    }
