"""Scoring many policies on common paths, spread over the devices."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from brokerjax.agents.settings.model_based import SupervisedSettings
from brokerjax.evaluation.paths import Market, Paths, score_paths
from brokerjax.evaluation.statistics import summarise_paths
from brokerjax.pytrees import as_float32, take
from brokerjax.rollout.policy import LinearPolicy, Policy
from brokerjax.rollout.randomness import Stream, stream_key
from brokerjax.runs.assembly import fixed_rules, frozen_policy, market_of
from brokerjax.runs.config import Config
from brokerjax.runs.hardware import Hardware
from brokerjax.training.sharding import mesh_for, over_runs, place

Scores = dict[str, np.ndarray]


@lru_cache(maxsize=16)
def _scorer(mesh: Mesh, count: int, block: int, held_out: bool) -> Any:
    def score(market: Market, policy: Policy, key: jax.Array) -> dict[str, jax.Array]:
        return score_paths(market, policy, Paths(key, count, block), held_out)

    return over_runs(score, mesh, per_run=2, shared=1)


def score_all(
    entries: Sequence[tuple[Market, Policy]], stream: Stream, config: Config, hardware: Hardware
) -> list[Scores]:
    """Each policy's scores in its market, path by path. The entries share their shapes."""
    if not entries:
        return []
    evaluation = config.evaluation
    count = evaluation.paths if stream == Stream.TEST else evaluation.selection_paths
    size = min(hardware.scoring_batch(config), len(entries))
    mesh = mesh_for(hardware.devices, size)
    held_out = stream == Stream.TEST and isinstance(config.agent, SupervisedSettings)
    scorer = _scorer(mesh, count, hardware.path_block(config.game.steps), held_out)
    scores: list[Scores] = []
    for first in range(0, len(entries), size):
        batch = list(entries[first : first + size])
        padded = as_float32(batch + batch[-1:] * (size - len(batch)))
        with hardware.in_use():
            key = stream_key(stream, evaluation.seed)
            stacked = jax.device_get(scorer(*place(mesh, padded), key))
        scores += [take(stacked, index) for index in range(len(batch))]
    return scores


def paths_only(config: Config) -> Config:
    """The config's game and paths, without its agent. Points that agree in these share scores."""
    return Config(game=config.game, evaluation=config.evaluation)


@lru_cache(maxsize=8)
def rule_scores(config: Config, hardware: Hardware) -> dict[str, Scores]:
    rules, market = fixed_rules(config.game), market_of(config.game)
    entries = [(market, LinearPolicy(gains, config.game.dt)) for gains in rules.values()]
    return dict(zip(rules, score_all(entries, Stream.TEST, config, hardware), strict=True))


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
