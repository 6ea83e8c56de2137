"""Scoring many policies on common paths, spread over the devices."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from brokerjax.evaluation.paths import Market, Paths, score_paths
from brokerjax.evaluation.statistics import summarise_paths
from brokerjax.exact.hedges import simple_hedges
from brokerjax.exact.solution import solve_game
from brokerjax.pytrees import as_float32, take
from brokerjax.rollout.policy import LinearPolicy, Policy
from brokerjax.rollout.randomness import Stream, stream_key
from brokerjax.runs.assembly import market_of
from brokerjax.runs.config import Config
from brokerjax.runs.hardware import Hardware
from brokerjax.training.sharding import mesh_for, over_runs, place

Scores = dict[str, np.ndarray]


@lru_cache(maxsize=16)
def _scorer(mesh: Mesh, count: int, block: int) -> Any:
    def score(market: Market, policy: Policy, key: jax.Array) -> dict[str, jax.Array]:
        return score_paths(market, policy, Paths(key, count, block))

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
    scorer = _scorer(mesh, count, hardware.path_block(config.game.steps))
    scores: list[Scores] = []
    for first in range(0, len(entries), size):
        batch = list(entries[first : first + size])
        padded = as_float32(batch + batch[-1:] * (size - len(batch)))
        stacked = jax.device_get(scorer(*place(mesh, padded), stream_key(stream, evaluation.seed)))
        scores += [take(stacked, index) for index in range(len(batch))]
    return scores


def baselines(config: Config, hardware: Hardware) -> dict[str, Any]:
    """The `reference` and `baselines` sections of metrics.json, on the config's test paths."""
    return _baselines(Config(game=config.game, evaluation=config.evaluation), hardware)


@lru_cache(maxsize=32)
def _baselines(config: Config, hardware: Hardware) -> dict[str, Any]:
    solution, market = solve_game(config.game), market_of(config.game)
    rules = {"reference": solution.reference.gains, **simple_hedges(solution.game)}
    entries = [(market, LinearPolicy(gains, config.game.dt)) for gains in rules.values()]
    scores = score_all(entries, Stream.TEST, config, hardware)
    measures = dict(zip(rules, map(summarise_paths, scores), strict=True))
    reference = {"value": solution.reference.value, **measures.pop("reference")}
    return {"reference": reference, "baselines": measures}
