"""`audit`: anyone's policy against the answer key."""

from functools import partial
from typing import Any

import jax
import numpy as np

from brokerjax.errors import InputError
from brokerjax.evaluation.contrasts import Side, difference
from brokerjax.evaluation.critic import Probe, usual_gap
from brokerjax.evaluation.foreign import (
    BLOCK,
    Foreign,
    compare_foreign,
    note_actions,
    score_actions,
    watch_actions,
)
from brokerjax.evaluation.measures import Sample
from brokerjax.evaluation.paths import Market, draw_paths
from brokerjax.evaluation.profile import gain_errors
from brokerjax.evaluation.ranking import summarise_comparisons
from brokerjax.evaluation.tail import tail_of
from brokerjax.pytrees import as_float32
from brokerjax.rollout.randomness import Stream, stream_key
from brokerjax.runs.assembly import market_of, value_of
from brokerjax.runs.config import Config
from brokerjax.runs.files import FORMAT_VERSION
from brokerjax.runs.folder import Record
from brokerjax.runs.hardware import Hardware, announced_hardware
from brokerjax.runs.saved import LoadedPolicy
from brokerjax.runs.scoring import Scores, baselines, paths_of, paths_only, rule_scores
from brokerjax.user_code import find

_HEADLINE = ("lq_loss", "payoff", "action_rmse")


def _test(
    market: Market, policy: Foreign, config: Config, hardware: Hardware
) -> tuple[Scores, Record | None]:
    """The policy's scores on the test paths, and its gains on some of the plain ones."""
    game, key = config.game, stream_key(Stream.TEST, config.evaluation.seed)
    paths, tail = paths_of(Stream.TEST, config, hardware), as_float32(tail_of(game))
    draw = jax.jit(partial(draw_paths, market.game, tail, paths._replace(key=key)))
    blocks, gains = [], None
    for numbers in np.array_split(np.arange(paths.total), -(-paths.total * game.steps // BLOCK)):
        shocks, weights = jax.device_get(draw(numbers))
        actions = note_actions(market.game, policy, shocks)
        blocks.append(jax.device_get(score_actions(market, actions, shocks)) | weights)
        if gains is None and market.reference is not None:
            plain = np.s_[..., : config.evaluation.paths]
            behaviour = watch_actions(market.game, market.reference, actions[plain], shocks[plain])
            gains = gain_errors(jax.device_get(behaviour), market.reference, game)
    return jax.tree.map(lambda *parts: np.concatenate(parts), *blocks), gains


def audit(candidate: Any, config: Config) -> Record:
    game, hardware, critic = config.game, announced_hardware(config), None
    found = find(candidate) if isinstance(candidate, str) else candidate
    policy = Foreign(found.in_market(game) if isinstance(found, LoadedPolicy) else found)
    market, value = as_float32(market_of(game)), value_of(game)
    with hardware.in_use():
        scores, gains = _test(market, policy, config, hardware)
        if not np.isfinite(scores["payoff"]).all():
            raise InputError("The policy's actions are so large that its payoff overflows.")
        if policy.critic:
            probe, key = (
                Probe(gap=usual_gap(game)),
                stream_key(Stream.DIAGNOSIS, config.evaluation.seed),
            )
            compared = compare_foreign(market.game, policy, key, probe)
            critic = summarise_comparisons([compared], market.reference, probe.gap, game)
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
        **{name: {"mean": test[name], "ci95": test["ci95"][name]} for name in _HEADLINE},
        "test": test,
        **baselines(config, hardware),
        "payoff_over": {name: gain_over(rule) for name, rule in rules.items()},
        "gains": gains,
        **(critic or dict.fromkeys(["ranking", "slope_error", "beats_no_critic", "verdict"])),
    }
