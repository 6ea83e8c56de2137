"""Judging saved runs: `evaluate` and `compare`."""

from collections.abc import Sequence

import numpy as np

from brokerjax.errors import InputError
from brokerjax.evaluation.statistics import (
    describe,
    difference_over_seeds,
    summarise_paths,
    summarise_seeds,
)
from brokerjax.rollout.randomness import Stream
from brokerjax.runs.assembly import market_of
from brokerjax.runs.config import Config
from brokerjax.runs.files import FORMAT_VERSION
from brokerjax.runs.folder import Record, RunFolder
from brokerjax.runs.hardware import Hardware, announced_hardware
from brokerjax.runs.loading import (
    JUDGING_KEYS,
    Flat,
    build_config,
    differences,
    flat_keys,
    refuse_other_keys,
)
from brokerjax.runs.saved import saved_policies
from brokerjax.runs.scoring import Scores, baselines, frozen_scores, paths_only, score_all

_COMPARED = ("payoff", "lq_loss", "action_rmse")


def judging_config(
    folder: RunFolder, overrides: Flat, adjustable: tuple[str, ...] = JUDGING_KEYS
) -> Config:
    """The stored config, in the market and on the paths that `overrides` ask for."""
    stored = folder.config()
    # Where a run was trained says nothing about where it may be judged.
    anywhere = {"device": "auto", "training.memory_gb": None, "training.unroll": None}
    config = build_config(flat_keys(stored) | anywhere | overrides)
    refuse_other_keys(overrides, adjustable)
    if config.game.horizon != stored.game.horizon:
        raise InputError(
            f"game.horizon cannot change: the policy counts down to {stored.game.horizon:g}. "
            "Train a new one for another horizon."
        )
    return config


def _test_scores(folder: RunFolder, config: Config, hardware: Hardware) -> dict[int, Scores]:
    policies, market = saved_policies(folder), market_of(config.game)
    entries = [(market, policy) for policy in policies.values()]
    return dict(zip(policies, score_all(entries, Stream.TEST, config, hardware), strict=True))


def _left_out(folder: RunFolder) -> int:
    return len(folder.results()) - len(folder.trained_seeds())


def evaluate(folder: RunFolder, overrides: Flat) -> Record:
    config = judging_config(folder, overrides)
    hardware = announced_hardware(config)
    scores = _test_scores(folder, config, hardware)
    frozen = frozen_scores(folder.config(), config, hardware)
    tests = {seed: summarise_paths(by_path | frozen) for seed, by_path in scores.items()}
    runs = [
        {"seed": seed, "status": run["status"], "test": tests.get(seed, run["test"])}
        for seed, run in folder.results().items()
    ]
    counts = {"seeds": len(runs), "diverged": _left_out(folder)}
    return {
        "format_version": FORMAT_VERSION,
        "config": config.model_dump(mode="json"),
        "environment": hardware.environment(),
        "uses_reference": config.agent.uses_reference,
        "uses_model": config.agent.uses_model,
        **baselines(config, hardware),
        "runs": runs,
        "summary": summarise_seeds(list(tests.values())) | counts,
    }


def _over_paths(name: str, sides: Sequence[dict[int, Scores]]) -> list[float]:
    """The interval due to the test paths alone, for these very policies."""
    by_path = []
    for side in sides:
        if name == "action_rmse":  # to first order, a path's part in a root of a mean
            squares = np.array([scores["squared_action_error"] for scores in side.values()], float)
            root = np.sqrt(squares.mean(1, keepdims=True))
            by_path.append(np.mean(root / 2 + squares / np.maximum(2 * root, 1e-30), 0))
        else:
            by_path.append(np.mean([scores[name] for scores in side.values()], 0, np.float64))
    interval: list[float] = describe(by_path[0] - by_path[1])["ci95"]
    return interval


def compare(first: RunFolder, second: RunFolder, overrides: Flat) -> Record:
    """`first` less `second`, on common paths."""
    folders = (first, second)
    configs = [judging_config(folder, overrides) for folder in folders]
    games = [{f"game.{key}": value for key, value in config.game} for config in configs]
    if changed := differences(*games):
        raise InputError(
            f"The runs were trained in different games: {'; '.join(changed)}. "
            "Add key=value to choose the one in which to compare them."
        )
    config = max(configs, key=lambda candidate: candidate.evaluation.paths)
    hardware = announced_hardware(config)
    sides = [_test_scores(folder, paths_only(config), hardware) for folder in folders]
    tests = [{seed: summarise_paths(scores) for seed, scores in side.items()} for side in sides]
    for index, own in enumerate(configs):
        if own.updates == 0:  # a controller is the same whatever its seed, so it pairs with any
            tests[index] = dict.fromkeys(tests[1 - index], next(iter(tests[index].values())))
    difference = {
        name: difference_over_seeds(
            *({s: test[name] for s, test in side.items()} for side in tests)
        )
        | {"ci95_over_paths": _over_paths(name, sides)}
        for name in _COMPARED
    }
    described = [
        {
            "folder": str(folder.path),
            "seeds": list(side),
            "diverged": _left_out(folder),
            "summary": summarise_seeds([summarise_paths(scores) for scores in side.values()]),
        }
        for folder, side in zip(folders, sides, strict=True)
    ]
    return {
        "format_version": FORMAT_VERSION,
        "paths": config.evaluation.paths,
        "first": described[0],
        "second": described[1],
        "difference": difference,
    }
