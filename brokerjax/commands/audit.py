"""`audit`: anyone's policy against the answer key."""

import jax
import numpy as np

from brokerjax.compute.programs import program
from brokerjax.config.schema import Config
from brokerjax.errors import InputError
from brokerjax.evaluation.critic import Probe, gaps_for
from brokerjax.evaluation.measures import HEADLINE
from brokerjax.evaluation.outside import (
    BLOCK,
    OutsidePolicy,
    compare_outside,
    note_actions,
    score_actions,
    watch_actions,
)
from brokerjax.evaluation.profile import Profile, gain_errors
from brokerjax.evaluation.ranking import summarise_comparisons
from brokerjax.exact.answers import LinearAnswer
from brokerjax.rollout.faults import fault_in, record
from brokerjax.rollout.policy import Scripted
from brokerjax.rollout.randomness import Stream, stream_key
from brokerjax.runs.fingerprints import notice_edits
from brokerjax.runs.games import prepared
from brokerjax.runs.hardware import Hardware, announced_hardware
from brokerjax.runs.judge import Judge, judge_of
from brokerjax.runs.records import done_record, results_of, tested_rules
from brokerjax.runs.saved import LoadedPolicy
from brokerjax.runs.scoring import (
    Scores,
    Trial,
    draw_as_played,
    prepare_rules,
    rule_scores,
)
from brokerjax.settings import Record
from brokerjax.store.migrations import FORMAT_VERSION
from brokerjax.user_code import find

_GAIN_PATHS = 768


def _test(
    policy: OutsidePolicy, judge: Judge, config: Config, hardware: Hardware
) -> tuple[Scores, Record | None]:
    """The policy's scores on the test paths, and its gains on some of the plain ones.

    Paths are drawn and scored in small blocks, but the policy is called for many at once.
    """
    game, trial = config.game, Trial.of(Stream.TEST, judge, config, hardware)
    trial = trial._replace(block=min(trial.block, -(-BLOCK // game.steps)))
    problem, firsts = judge.problem, np.arange(0, trial.total, trial.block, dtype=np.int32)
    inputs, drawer = jax.device_put((problem.dynamics, judge.tail)), program(draw_as_played, trial)
    drawer.prepare(firsts[0], *inputs)
    prepare_rules(judge, config, hardware)
    found, profiles, is_linear = [], [], isinstance(problem.answer, LinearAnswer)
    for together in np.array_split(firsts, min(len(firsts), -(-trial.total * game.steps // BLOCK))):
        drawn = jax.device_get([drawer(first, *inputs) for first in together])
        played = note_actions(problem.dynamics, policy, [shocks for shocks, _ in drawn])
        for first, (shocks, weights), actions in zip(together, drawn, played, strict=True):
            found.append(jax.device_get(program(score_actions)(problem, actions, shocks)) | weights)
            if not np.isfinite(found[-1]["payoff"] + found[-1].get("pnl", 0)).all():
                replayed = program(record, brief=True)(
                    problem.dynamics, Scripted(), shocks, actions
                )
                fault = fault_in(game, replayed)
                raise InputError(
                    f"{fault or 'The actions are so large that the payoff overflows'}."
                )
            if is_linear and first < min(_GAIN_PATHS, trial.plain):
                watch = program(watch_actions, brief=True)
                profiles.append(jax.device_get(watch(problem, actions, shocks)))
    scores = jax.tree.map(lambda *parts: np.concatenate(parts)[: trial.total], *found)
    if not isinstance(problem.answer, LinearAnswer):
        return scores, None
    x, executed, _ = zip(*profiles, strict=True)
    profile = Profile(np.dstack(x)[..., : trial.plain], np.hstack(executed)[:, : trial.plain], None)
    return scores, gain_errors(profile, problem.answer, game)


def audit(candidate: object, config: Config) -> Record:
    game, hardware, critic = config.game, announced_hardware(config), None
    found = find(candidate) if isinstance(candidate, str) else candidate
    found = found.in_market(game) if isinstance(found, LoadedPolicy) else found
    notice_edits([game])
    ready = prepared(game).checked()
    policy, judge = OutsidePolicy(found, ready.problem.dynamics), judge_of(config)
    problem = judge.problem
    with hardware.in_use():
        scores, gains = _test(policy, judge, config, hardware)

        if policy.critic:
            probe = Probe(gaps_for(game, ready.usual_gap))
            key = stream_key(Stream.DIAGNOSIS, config.evaluation.seed)
            compared = compare_outside(problem.dynamics, policy, key, probe)
            critic = summarise_comparisons([compared], probe.gaps, problem)
    sample, rules = judge.sample(scores), tested_rules(judge, config, hardware)
    run = done_record(0, sample, rules) | {"answer_withheld": sample.contradiction("the policy")}
    results = results_of([run], rules, judge, learns=False)
    test, gains_over = (results["runs"][0][part] for part in ("test", "payoff_over"))
    for name, rule in rule_scores(judge, config, hardware).items():
        differences = (scores["payoff"] - rule["payoff"])[sample.is_plain]
        gains_over[name]["std"] = np.std(differences, ddof=1, dtype=float)
    return {
        "format_version": FORMAT_VERSION,
        "config": config.model_dump(mode="json", include={"game", "evaluation"}),
        "environment": hardware.environment(),
        "sees_hidden": [name for name in policy.names if name in game.hidden_names],
        **{name: {"mean": test[name], "ci95": test["ci95"][name]} for name in HEADLINE},
        "test": test,
        **{part: results[part] for part in ("answer_withheld", "reference", "baselines")},
        "payoff_over": gains_over,
        "gains": None if results["answer_withheld"] else gains,
        **(critic or dict.fromkeys(["ranking", "slope_error", "beats_no_critic", "verdict"])),
    }
