"""`audit`: anyone's policy against the answer key."""

from typing import Any

import jax
import numpy as np

from brokerjax.errors import InputError
from brokerjax.evaluation.critic import Probe
from brokerjax.evaluation.foreign import (
    BLOCK,
    Foreign,
    compare_foreign,
    note_actions,
    score_actions,
    watch_actions,
)
from brokerjax.evaluation.profile import gain_errors
from brokerjax.evaluation.ranking import summarise_comparisons
from brokerjax.evaluation.statistics import describe, summarise_paths
from brokerjax.importing import find
from brokerjax.pytrees import as_float32
from brokerjax.rollout.randomness import Stream, market_shocks, stream_key
from brokerjax.runs.assembly import market_of
from brokerjax.runs.config import Config
from brokerjax.runs.files import FORMAT_VERSION
from brokerjax.runs.folder import Record
from brokerjax.runs.hardware import announced_hardware
from brokerjax.runs.scoring import baselines, paths_only, rule_scores

_HEADLINE = ("lq_loss", "payoff", "action_rmse")


def audit(candidate: Any, config: Config) -> Record:
    policy = Foreign(find(candidate) if isinstance(candidate, str) else candidate)
    game, evaluation, hardware = config.game, config.evaluation, announced_hardware(config)
    market, blocks, gains, critic = as_float32(market_of(game)), [], None, None
    with hardware.in_use():
        key, count = stream_key(Stream.TEST, evaluation.seed), evaluation.paths
        for numbers in np.array_split(np.arange(count), -(-count * game.steps // BLOCK)):
            shocks = np.asarray(jax.jit(market_shocks)(market.game.parameters, key, numbers))
            actions = note_actions(market.game, policy, shocks)
            blocks.append(jax.device_get(score_actions(market, actions, shocks)))
            if gains is None and game.has_answer:
                behaviour = jax.device_get(watch_actions(market, actions, shocks))
                gains = gain_errors(behaviour, market.reference, game)
        scores = jax.tree.map(lambda *parts: np.concatenate(parts), *blocks)
        if not np.isfinite(scores["payoff"]).all():
            raise InputError("The policy's actions are so large that its payoff overflows.")
        if policy.critic:
            probe = Probe.within(game.action_limit)
            key = stream_key(Stream.DIAGNOSIS, evaluation.seed)
            found = compare_foreign(market.game, policy, key, probe)
            curvature = np.asarray(market.reference.curvature)
            critic = summarise_comparisons([found], curvature, probe.gap, game.horizon)
    test = summarise_paths(scores)
    return {
        "format_version": FORMAT_VERSION,
        "config": config.model_dump(mode="json", include={"game", "evaluation"}),
        "environment": hardware.environment(),
        **{name: {"mean": test[name], "ci95": test["ci95"][name]} for name in _HEADLINE},
        "test": test,
        **baselines(config, hardware),
        "payoff_over": {
            name: describe(scores["payoff"] - rule["payoff"])
            for name, rule in rule_scores(paths_only(config), hardware).items()
        },
        "gains": gains,
        **(critic or dict.fromkeys(["ranking", "slope_error", "verdict"])),
    }
