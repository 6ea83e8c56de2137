"""Judging saved runs: `evaluate` and `compare`."""

from collections.abc import Collection
from pathlib import Path

from brokerjax import user_code
from brokerjax.config.building import (
    JUDGING_KEYS,
    build_config,
    differences,
    flat_keys,
    refuse_other_keys,
)
from brokerjax.config.names import code_named, game_code
from brokerjax.config.schema import Config
from brokerjax.config.sources import Flat
from brokerjax.errors import InputError, RunFailed
from brokerjax.evaluation.contrasts import Side, difference
from brokerjax.evaluation.measures import HEADLINE
from brokerjax.evaluation.withholding import without_answer
from brokerjax.rollout.randomness import Stream
from brokerjax.runs.causes import explosion, refuse_game_fault
from brokerjax.runs.fingerprints import notice_edits, refuse_other_game
from brokerjax.runs.games import prepared
from brokerjax.runs.hardware import Hardware, announced_hardware
from brokerjax.runs.judge import Judge, judge_of
from brokerjax.runs.records import diverged_record, done_record, header, results_of, tested_rules
from brokerjax.runs.saved import refuse_other_shape, saved_policies
from brokerjax.runs.scoring import frozen_scores, prepare_rules, score_all
from brokerjax.settings import Record
from brokerjax.store.folder import RunFolder
from brokerjax.store.migrations import FORMAT_VERSION

_COMPARED = (*HEADLINE, "sample_payoff", "pnl_mean", "pnl_std", "pnl_worst_5_percent")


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
    is_own_game = game_code(stored.game) == game_code(config.game)  # pieces may be swapped
    notice_edits([stored.game] * is_own_game + [config.game], code_named(keys))
    if is_own_game:
        refuse_other_game(folder, stored.game)
    prepared(config.game).checked()
    return config


def tested(folder: RunFolder, judge: Judge, config: Config, hardware: Hardware) -> Side:
    """The folder's policies on the test paths of a `judging_config`."""
    policies, trained = saved_policies(folder, config.game), folder.config()
    scores = score_all([(judge, p) for p in policies.values()], Stream.TEST, config, hardware)
    frozen = frozen_scores(trained, judge, config, hardware)
    samples, diverged = {}, {s: run["cause"] for s, run in folder.results().items() if run["cause"]}
    for (seed, policy), own in zip(policies.items(), scores, strict=True):
        if (sample := judge.sample(own | frozen)).is_sound(judge.ready.floor):
            samples[seed] = sample
        else:
            refuse_game_fault(judge, config, hardware, policy, own)
            diverged[seed] = explosion(config.game, sample.estimates["sample_payoff"].value)
    return Side(samples, trained.updates > 0, diverged)


def evaluate(folder: RunFolder, overrides: Flat) -> Record:
    config = judging_config(folder, overrides)
    hardware, judge = announced_hardware(config), judge_of(config)
    with hardware.in_use():
        prepare_rules(judge, config, hardware)
    side, rules = tested(folder, judge, config, hardware), tested_rules(judge, config, hardware)
    runs = [
        done_record(seed, side.samples[seed], rules)
        if seed in side.samples
        else diverged_record(seed, side.diverged[seed])
        for seed in folder.results()
    ]
    return {
        "format_version": FORMAT_VERSION,
        **header(config, folder, hardware),
        **results_of(_still_doubted(runs, folder, config), rules, judge, side.learns),
    }


def _doubt(folder: RunFolder, config: Config) -> str | None:
    """A key that has been contradicted in this market stays withheld, however few the paths."""
    stored = folder.config()
    is_same_key = (stored.game, stored.evaluation.answer) == (config.game, config.evaluation.answer)
    return folder.metrics()["answer_withheld"] if is_same_key else None


def _still_doubted(runs: list[Record], folder: RunFolder, config: Config) -> list[Record]:
    doubt = _doubt(folder, config)
    return [run | {"answer_withheld": run.get("answer_withheld") or doubt} for run in runs]


def _common_config(configs: Collection[Config]) -> Config:
    games = [{f"game.{key}": value for key, value in config.game} for config in configs]
    if changed := differences(games[0], games[-1]):
        raise InputError(
            f"The runs were trained in different games: {'; '.join(changed)}. "
            "Add key=value to choose the one in which to compare them."
        )
    return max(configs, key=lambda candidate: candidate.evaluation.paths)


def compare(first: Path, second: Path, overrides: Flat) -> Record:
    """`first` less `second`, on common paths. One may be the name of a rule of the other's game."""
    folders = [RunFolder(path) for path in (first, second) if RunFolder(path).config_file.exists()]
    configs = {f.path: judging_config(f, overrides) for f in folders or [RunFolder(first)]}
    config = _common_config(configs.values())
    hardware, judge = announced_hardware(config), judge_of(config)
    names = judge.rules

    def side_of(path: Path) -> Side:
        if path in configs:
            common = configs[path].model_copy(update={"evaluation": config.evaluation})
            if not (side := tested(RunFolder(path), judge, common, hardware)).samples:
                raise RunFailed(
                    f"Every seed in {path} diverges here. {min(side.diverged.values())}"
                )
            return side
        return Side({0: tested_rules(judge, config, hardware)[str(path)]}, learns=False)

    for path in (first, second):
        if path not in configs and str(path) not in names:
            raise InputError(
                f"{path} is not a run folder, since it has no config.json, nor one of the game's "
                f"rules: {', '.join(names)}."
            )
    sides = [side_of(first), side_of(second)]
    doubts = [
        judge.withheld,
        *(_doubt(folder, config) for folder in folders),
        *(
            own.contradiction(str(p))
            for p, side in zip((first, second), sides, strict=True)
            for own in side.samples.values()
        ),
    ]
    described = {
        place: {
            "folder": str(path) if path in configs else None,
            "rule": None if path in configs else str(path),
            "seeds": list(side.samples) if path in configs else [],
            "diverged": len(side.diverged),
            "summary": side.summary(),
        }
        for place, path, side in zip(("first", "second"), (first, second), sides, strict=True)
    }
    described["reference"] = judge.description
    described["difference"] = {name: difference(sides[0], sides[1], name) for name in _COMPARED}
    withheld = next(filter(None, doubts), None)
    return {
        "format_version": FORMAT_VERSION,
        "paths": config.evaluation.paths,
        "answer_withheld": withheld,
        **(without_answer(described) if withheld else described),
    }
