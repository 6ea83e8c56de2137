"""From trained runs to their results: choosing each one's policy, and testing it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np

from brokerjax.evaluation.offline import against_log
from brokerjax.evaluation.samples import Sample
from brokerjax.evaluation.statistics import describe
from brokerjax.networks.policy import NetworkPolicy
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.randomness import Stream, stream_key
from brokerjax.runs.causes import cause_of_divergence
from brokerjax.runs.hardware import Hardware
from brokerjax.runs.point import CLOCKS, OpenFolder
from brokerjax.runs.records import diverged_record, done_record
from brokerjax.runs.scoring import frozen_scores, score_all
from brokerjax.settings import PyTree, Record
from brokerjax.store.arrays import write_policy
from brokerjax.training.loop import RunState, Task


class Trained(NamedTuple):
    point: OpenFolder
    seed: int
    task: Task
    start: Policy
    state: RunState


class _Candidate(NamedTuple):
    run: int  # its place in the batch
    policy: Policy
    update: int


def _candidates(runs: Sequence[Trained]) -> list[_Candidate]:
    """Each run's last policy, its best so far if that is another, and one that it started from.

    An offline run keeps its last, since a desk would have no simulator to choose with.
    """
    found = []
    for index, (point, _, task, start, state) in enumerate(runs):
        if not state.diverged:
            found.append(_Candidate(index, task.agent.policy(state.agent), int(state.updates_done)))
            if point.log is None and 0 < state.best_update < state.updates_done:
                found.append(_Candidate(index, state.best_policy, int(state.best_update)))
            if point.log is None and point.config.training.start_from is not None:
                found.append(_Candidate(index, start, 0))
    return found


def choose(payoffs: Mapping[int, np.ndarray]) -> int | None:
    """The first sound candidate, the last policy, unless the other clearly earns more.

    Between two good policies, a bare comparison of noisy means would often pick the worse.
    """
    sound = [key for key, values in payoffs.items() if np.isfinite(values).all()]
    if len(sound) > 1:
        gain = np.float64(payoffs[sound[1]]) - payoffs[sound[0]]
        return sound[int(describe(gain)["ci95"][0] > 0)]
    return next(iter(sound), None)


def _chosen(run: Trained, updates: Mapping[int, int], payoffs: Sequence[np.ndarray]) -> int | None:
    """Of the run's candidates, each given with its update. A start has to be beaten."""
    # A seed that is scored again keeps the policy that was chosen for it.
    earlier = run.point.results.get(run.seed, {}).get("chosen_update")
    allowed = [i for i in updates if updates[i] == earlier] or list(updates)
    starts = allowed[1:][-1:] if allowed and updates[allowed[-1]] == 0 else []
    best = choose({i: payoffs[i] for i in allowed if i not in starts})
    return None if best is None else max([best, *starts], key=lambda i: payoffs[i].mean())


def _never_moved(run: Trained) -> bool:
    def acting_part(policy: Policy) -> list[PyTree]:
        weights = policy.weights if isinstance(policy, NetworkPolicy) else None
        return jax.tree.leaves(policy if weights is None else weights.actor or weights)

    ends = (acting_part(own) for own in (run.start, run.task.agent.policy(run.state.agent)))
    return bool(run.state.updates_done) and all(map(np.array_equal, *ends))


def _training_record(run: Trained, candidates: int) -> Record:
    """The part of a run's entry in metrics.json that needs no test."""
    point, seed, task, _, state = run
    config, curve = point.config, point.curve(seed)
    paths = len(curve["update"]) * config.evaluation.validation_paths
    paths += candidates * config.evaluation.selection_paths
    chooses = config.updates and not config.agent.uses_log
    cost = np.sum(state.exploration_costs, dtype=np.float64)
    return {
        "transitions": int(state.updates_done) * config.transitions_per_update,
        "selection_transitions": paths * config.game.steps if chooses else 0,
        "untrained": _never_moved(run),
        "last_test": None,
        "chosen_update": None,
        "validation_payoff": None,
        "validation_payoff_ci95": None,
        "engine": point.schedule.engine.name,
        "fallbacks": int(np.sum(state.metric_sums.get("fallbacks", 0))),
        "exploration_cost": cost if task.training_problem.answer is not None else None,
        "curve": curve,
        "timing": {clock: float(point.states[seed][clock]) for clock in CLOCKS},
    }


def _with_offline_measures(test: Record, run: Trained, policy: Policy) -> Record:
    if run.point.log is None:
        return test
    key, log = stream_key(Stream.TEST, run.point.config.evaluation.seed), run.point.log.log
    for scores in jax.device_get(against_log(run.task.problem.dynamics, policy, log, key)):
        own = Sample(scores).summary()
        test = test | own | {part: test[part] | own[part] for part in ("standard_errors", "ci95")}
    if run.task.problem.answer is not None:
        for part in (test, test["standard_errors"], test["ci95"]):
            part["true_value"] = part["payoff"]
    return test


def record_results(runs: Sequence[Trained], hardware: Hardware) -> None:
    """Choose each run's policy on validation paths, save it, and hand the points the results."""
    config, candidates = runs[0].point.config, _candidates(runs)
    entries = [(runs[c.run].point.judge, c.policy) for c in candidates]
    validated = [s["payoff"] for s in score_all(entries, Stream.VALIDATION, config, hardware)]
    rivals = [[i for i, c in enumerate(candidates) if c.run == index] for index in range(len(runs))]
    chosen = [
        _chosen(run, {i: candidates[i].update for i in own}, validated)
        for run, own in zip(runs, rivals, strict=True)
    ]

    shown = [
        i for own, best in zip(rivals, chosen, strict=True) for i in own if i in (own[0], best)
    ]
    scores = score_all([entries[i] for i in shown], Stream.TEST, config, hardware)
    tested = dict(zip(shown, scores, strict=True))
    frozen = {
        p: frozen_scores(p.config, p.judge, p.config, hardware) for p in {r.point for r in runs}
    }
    for run, own, best in zip(runs, rivals, chosen, strict=True):
        point, result = run.point, _training_record(run, len(own))
        tests = {i: point.judge.sample(tested[i] | frozen[point]) for i in own if i in tested}
        if best is None or not tests[best].is_sound(run.task.floor):
            policy, payoffs = (
                run.task.agent.policy(run.state.agent),
                result["curve"]["validation_payoff"],
            )
            payoff = np.append(np.nan, payoffs)[-1]
            if best is not None:
                policy, payoff = (
                    candidates[best].policy,
                    tests[best].estimates["sample_payoff"].value,
                )
            cause = cause_of_divergence(point.config, policy, payoff, int(run.state.updates_done))
            point.record(diverged_record(run.seed, cause) | result)
            continue
        (_, policy, update), done = (
            candidates[best],
            done_record(run.seed, tests[best], point.rules),
        )
        validation = Sample({"payoff": validated[best]}).summary()
        write_policy(point.folder.policy_file(run.seed), policy)
        result |= {
            "test": _with_offline_measures(done["test"], run, policy),
            "last_test": tests[own[0]].summary(),
            "chosen_update": update,
            "validation_payoff": validation["payoff"],
            "validation_payoff_ci95": validation["ci95"]["payoff"],
        }
        point.record(done | result)
