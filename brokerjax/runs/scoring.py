"""Scoring many policies on common paths, spread over the devices."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from brokerjax.agents.minibatches import TEAM
from brokerjax.agents.settings.model_based import SupervisedSettings
from brokerjax.evaluation.paths import Market, Paths, score_paths
from brokerjax.evaluation.statistics import summarise_paths
from brokerjax.programs import Program
from brokerjax.pytrees import as_float32, take
from brokerjax.rollout.policy import LinearPolicy, Policy
from brokerjax.rollout.randomness import Stream, stream_key
from brokerjax.runs.assembly import fixed_rules, frozen_policy, market_of
from brokerjax.runs.config import Config
from brokerjax.runs.hardware import Hardware
from brokerjax.training.sharding import over_runs, place

Entry = tuple[Market, Policy]
Scores = dict[str, np.ndarray]


@lru_cache(maxsize=16)
def _scorer(mesh: Mesh, count: int, block: int, held_out: bool) -> Program:
    # Whole blocks, so that a path's score does not depend on how many devices there are.
    block = min(block, count)
    portion = block * -(-count // (block * mesh.shape[TEAM]))

    def score(market: Market, policy: Policy, stream: Any, seed: Any) -> dict[str, jax.Array]:
        first = portion * jax.lax.axis_index(TEAM)
        paths = Paths(stream_key(stream, seed), portion, block, first)
        return score_paths(market, policy, paths, held_out)

    mapped = over_runs(score, mesh, per_run=2, shared=2, joined=True)
    return Program(mapped, "score", mesh.devices.shape, portion, block, held_out)


def _calls(
    entries: Sequence[Entry], stream: Stream, config: Config, hardware: Hardware
) -> Iterator[tuple[Program, tuple[Any, ...], int]]:
    """For each batch of entries: its program, the arguments, and how many of them are real."""
    count = _path_count(stream, config)
    mesh, size = hardware.scoring_layout(config, count, len(entries))
    held_out = stream == Stream.TEST and isinstance(config.agent, SupervisedSettings)
    scorer = _scorer(mesh, count, hardware.path_block(config.game.steps), held_out)
    for first in range(0, len(entries), size):
        batch = list(entries[first : first + size])
        padded = place(mesh, as_float32(batch + batch[-1:] * (size - len(batch))))
        yield scorer, (*padded, np.uint32(stream), np.uint32(config.evaluation.seed)), len(batch)


def _path_count(stream: Stream, config: Config) -> int:
    return config.evaluation.paths if stream == Stream.TEST else config.evaluation.selection_paths


def score_all(
    entries: Sequence[Entry], stream: Stream, config: Config, hardware: Hardware
) -> list[Scores]:
    """Each policy's scores in its market, path by path. The entries share their shapes."""
    if not entries:
        return []
    scores: list[Scores] = []
    with hardware.in_use():
        for scorer, arguments, real in _calls(entries, stream, config, hardware):
            stacked = jax.device_get(scorer(*arguments))
            scores += [take(stacked, np.s_[i, : _path_count(stream, config)]) for i in range(real)]
    return scores


def prepare_scoring(entries: Sequence[Entry], config: Config, hardware: Hardware) -> None:
    """Start compiling what will score such policies, and the fixed rules beside them."""
    rules = paths_only(config)
    for needed in ((entries, Stream.TEST, config), (_rule_entries(rules), Stream.TEST, rules)):
        scorer, arguments, _ = next(_calls(*needed, hardware))
        scorer.prepare(*arguments)


def paths_only(config: Config) -> Config:
    """The config's game and paths, without its agent. Points that agree in these share scores."""
    return Config(game=config.game, evaluation=config.evaluation)


def _rule_entries(config: Config) -> list[Entry]:
    rules, market = fixed_rules(config.game), market_of(config.game)
    return [(market, LinearPolicy(gains, config.game.dt)) for gains in rules.values()]


@lru_cache(maxsize=8)
def rule_scores(config: Config, hardware: Hardware) -> dict[str, Scores]:
    scores = score_all(_rule_entries(config), Stream.TEST, config, hardware)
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
