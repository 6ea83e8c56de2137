"""Judging saved runs: `evaluate` and `compare`."""

from brokerjax import user_code
from brokerjax.errors import InputError
from brokerjax.evaluation.contrasts import Side, difference
from brokerjax.evaluation.measures import Sample
from brokerjax.rollout.randomness import Stream
from brokerjax.runs.assembly import value_of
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
from brokerjax.runs.scoring import baselines, frozen_scores, paths_only, score_all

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
    if "game.pieces" in overrides:
        user_code.named_by_user(config.user_code)
    else:
        folder.refuse_unnamed_code(config)
    return config


def tested(folder: RunFolder, config: Config, hardware: Hardware) -> Side:
    """The folder's policies on the test paths of a `judging_config`."""
    policies, trained = saved_policies(folder, config.game), folder.config()
    scores = score_all([(config.game, p) for p in policies.values()], Stream.TEST, config, hardware)
    frozen, value = frozen_scores(trained, config, hardware), value_of(config.game)
    samples = {s: Sample(own | frozen, value) for s, own in zip(policies, scores, strict=True)}
    return Side(samples, learns=trained.updates > 0)


def _left_out(folder: RunFolder) -> int:
    return len(folder.results()) - len(folder.trained_seeds())


def evaluate(folder: RunFolder, overrides: Flat) -> Record:
    config = judging_config(folder, overrides)
    hardware = announced_hardware(config)
    side = tested(folder, config, hardware)
    tests = {seed: sample.summary() for seed, sample in side.samples.items()}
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
        "summary": side.summary() | counts,
    }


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
    sides = [tested(folder, paths_only(config), hardware) for folder in folders]
    described = [
        {
            "folder": str(folder.path),
            "seeds": list(side.samples),
            "diverged": _left_out(folder),
            "summary": side.summary(),
        }
        for folder, side in zip(folders, sides, strict=True)
    ]
    return {
        "format_version": FORMAT_VERSION,
        "paths": config.evaluation.paths,
        "first": described[0],
        "second": described[1],
        "difference": {name: difference(sides[0], sides[1], name) for name in _COMPARED},
    }
