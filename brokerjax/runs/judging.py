"""Judging saved runs: `evaluate` and `compare`."""

from brokerjax import user_code
from brokerjax.config.building import (
    JUDGING_KEYS,
    build_config,
    differences,
    flat_keys,
    refuse_other_keys,
)
from brokerjax.config.names import code_named
from brokerjax.config.schema import Config
from brokerjax.config.sources import Flat
from brokerjax.errors import InputError
from brokerjax.evaluation.contrasts import Side, difference
from brokerjax.evaluation.measures import HEADLINE
from brokerjax.evaluation.samples import Sample
from brokerjax.rollout.randomness import Stream
from brokerjax.runs.games import prepared
from brokerjax.runs.hardware import Hardware, announced_hardware
from brokerjax.runs.point import header
from brokerjax.runs.saved import refuse_other_shape, saved_policies
from brokerjax.runs.scoring import baselines, frozen_scores, score_all
from brokerjax.settings import Record
from brokerjax.store.folder import RunFolder
from brokerjax.store.migrations import FORMAT_VERSION

_RISKS = ("pnl_mean", "pnl_std", "pnl_worst_5_percent")


def judging_config(
    folder: RunFolder, overrides: Flat, adjustable: tuple[str, ...] = JUDGING_KEYS
) -> Config:
    """The stored config, in the market and on the paths that `overrides` ask for."""
    named = code_named(overrides)
    folder.refuse_other_code(code_named(folder.keys(), with_pieces=False))
    user_code.named_by_user(named)
    stored = folder.config()
    # Where a run was trained says nothing about where it may be judged.
    anywhere = {"device": "auto", "training.memory_gb": None, "training.unroll": None}
    keys = flat_keys(stored) | anywhere | overrides
    if keys["game.name"] != stored.game.name:
        raise InputError(f"game.name cannot change: the policy plays {stored.game.name}.")
    config = build_config(keys)
    refuse_other_keys(overrides, adjustable)
    refuse_other_shape(stored.game, config.game)
    folder.refuse_unnamed_code(tuple(name for name in code_named(keys) if name not in named))
    prepared(config.game).checked()
    return config


def tested(folder: RunFolder, config: Config, hardware: Hardware) -> Side:
    """The folder's policies on the test paths of a `judging_config`."""
    policies, trained = saved_policies(folder, config.game), folder.config()
    scores = score_all([(config.game, p) for p in policies.values()], Stream.TEST, config, hardware)
    frozen, value = frozen_scores(trained, config, hardware), prepared(config.game).value
    samples = {s: Sample(own | frozen, value) for s, own in zip(policies, scores, strict=True)}
    return Side(samples, learns=trained.updates > 0)


def _left_out(folder: RunFolder) -> int:
    return len(folder.results()) - len(folder.trained_seeds())


def _baselines(folder: RunFolder, config: Config, hardware: Hardware) -> Record:
    """The run's own, if scoring them again would only repeat what training did."""
    stored, trained = folder.metrics(), folder.config()
    is_same_test = (config.game, config.evaluation) == (trained.game, trained.evaluation)
    if is_same_test and stored["environment"] == hardware.environment() and stored["baselines"]:
        return {part: stored[part] for part in ("reference", "baselines")}
    return baselines(config, hardware)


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
        **header(config, folder, hardware),
        **_baselines(folder, config, hardware),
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
    common = [own.model_copy(update={"evaluation": config.evaluation}) for own in configs]
    sides = [tested(*pair, hardware) for pair in zip(folders, common, strict=True)]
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
        "difference": {name: difference(sides[0], sides[1], name) for name in (*HEADLINE, *_RISKS)},
    }
