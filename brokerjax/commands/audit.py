"""`audit`: anyone's policy against the answer key."""

from functools import lru_cache
from typing import Any

import jax
import numpy as np

from brokerjax.config.schema import Config
from brokerjax.errors import InputError
from brokerjax.evaluation.contrasts import Side, difference
from brokerjax.evaluation.critic import Probe, gaps_for
from brokerjax.evaluation.measures import Sample
from brokerjax.evaluation.outside import (
    BLOCK,
    OutsidePolicy,
    compare_outside,
    note_actions,
    score_actions,
    watch_actions,
)
from brokerjax.evaluation.paths import Paths, draw_paths
from brokerjax.evaluation.profile import Profile, gain_errors
from brokerjax.evaluation.ranking import summarise_comparisons
from brokerjax.evaluation.statistics import HEADLINE
from brokerjax.evaluation.tail import Tail, tail_of
from brokerjax.exact.answers import LinearAnswer
from brokerjax.exact.solution import Problem, problem_of, value_of
from brokerjax.games.base import Game
from brokerjax.programs import Program
from brokerjax.pytrees import as_float32
from brokerjax.rollout.randomness import Stream, stream_key
from brokerjax.runs.assembly import check_playable
from brokerjax.runs.hardware import Hardware, announced_hardware
from brokerjax.runs.saved import LoadedPolicy
from brokerjax.runs.scoring import (
    Scores,
    baselines,
    paths_of,
    paths_only,
    prepare_rules,
    rule_scores,
)
from brokerjax.store.files import FORMAT_VERSION
from brokerjax.store.folder import Record
from brokerjax.user_code import find

_GAIN_PATHS = 768


@lru_cache(maxsize=8)
def _drawer(paths: Paths) -> Program:
    def draw(game: Game, tail: Tail | None, seed: jax.Array, numbers: jax.Array) -> Any:
        return draw_paths(game, tail, paths._replace(key=stream_key(Stream.TEST, seed)), numbers)

    return Program(draw, "draw", paths)


def _test(
    problem: Problem, policy: OutsidePolicy, config: Config, hardware: Hardware
) -> tuple[Scores, Record | None]:
    """The policy's scores on the test paths, and its gains on some of the plain ones.

    Paths are drawn and scored in small blocks, but the policy is called for many at once.
    """
    game, paths = config.game, paths_of(Stream.TEST, config, hardware)
    inputs = jax.device_put((problem.dynamics.game, as_float32(tail_of(game))))
    draw, seed = _drawer(paths), np.uint32(config.evaluation.seed)
    count = -(-paths.total // min(paths.block, -(-BLOCK // game.steps)))
    blocks = np.arange(count * -(-paths.total // count)).reshape(count, -1)
    draw.prepare(*inputs, seed, blocks[0])
    prepare_rules(config, hardware)
    found, profiles, is_linear = [], [], isinstance(problem.answer, LinearAnswer)
    for together in np.array_split(blocks, min(len(blocks), -(-blocks.size * game.steps // BLOCK))):
        drawn = jax.device_get([draw(*inputs, seed, numbers) for numbers in together])
        played = note_actions(problem.dynamics, policy, [shocks for shocks, _ in drawn])
        for numbers, (shocks, weights), actions in zip(together, drawn, played, strict=True):
            found.append(jax.device_get(score_actions(problem, actions, shocks)) | weights)
            if is_linear and numbers[0] < min(_GAIN_PATHS, config.evaluation.paths):
                profiles.append(jax.device_get(watch_actions(problem, actions, shocks)))
    scores = jax.tree.map(lambda *parts: np.concatenate(parts)[: paths.total], *found)
    if not isinstance(problem.answer, LinearAnswer):
        return scores, None
    x, executed, _ = zip(*profiles, strict=True)
    plain = config.evaluation.paths
    profile = Profile(np.dstack(x)[..., :plain], np.hstack(executed)[:, :plain], None)
    return scores, gain_errors(profile, problem.answer, game)


def audit(candidate: Any, config: Config) -> Record:
    game, hardware, critic = config.game, announced_hardware(config), None
    found = find(candidate) if isinstance(candidate, str) else candidate
    found = found.in_market(game) if isinstance(found, LoadedPolicy) else found
    check_playable(game)
    problem, value = as_float32(problem_of(game)), value_of(game)
    policy = OutsidePolicy(found, problem.dynamics)
    with hardware.in_use():
        scores, gains = _test(problem, policy, config, hardware)
        if not np.isfinite(scores["payoff"]).all():
            raise InputError("The policy's actions are so large that its payoff overflows.")
        if policy.critic:
            probe, key = (
                Probe(gaps_for(game)),
                stream_key(Stream.DIAGNOSIS, config.evaluation.seed),
            )
            compared = compare_outside(problem.dynamics, policy, key, probe)
            critic = summarise_comparisons([compared], probe.gaps, game)
    sample = Sample(scores, value)
    test = sample.summary()

    def gain_over(rule: Scores) -> Record:
        own, theirs = (Side({0: s}, learns=False) for s in (sample, Sample(rule, value)))
        gain = difference(own, theirs, "payoff")
        spread = np.std((scores["payoff"] - rule["payoff"])[sample.is_plain], ddof=1, dtype=float)
        return {"mean": gain["mean"], "std": spread, "ci95": gain["ci95"]}

    rules = rule_scores(paths_only(config), hardware)
    return {
        "format_version": FORMAT_VERSION,
        "config": config.model_dump(mode="json", include={"game", "evaluation"}),
        "environment": hardware.environment(),
        **{name: {"mean": test[name], "ci95": test["ci95"][name]} for name in HEADLINE},
        "test": test,
        **baselines(config, hardware),
        "payoff_over": {name: gain_over(rule) for name, rule in rules.items()},
        "gains": gains,
        **(critic or dict.fromkeys(["ranking", "slope_error", "beats_no_critic", "verdict"])),
    }
