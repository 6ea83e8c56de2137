"""`diagnose`: the critic of every seed in a run folder."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import jax
import numpy as np

from brokerjax.config.schema import Config
from brokerjax.errors import InputError
from brokerjax.evaluation.critic import (
    FORMS,
    Probe,
    compare_actions,
    explained_variance,
    gaps_for,
    widest_gaps,
)
from brokerjax.evaluation.ranking import summarise_comparisons
from brokerjax.exact.solution import problem_of
from brokerjax.games.dynamics import Dynamics
from brokerjax.platforms import in_float64
from brokerjax.pytrees import take
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.randomness import Stream, stream_key
from brokerjax.runs.assembly import AnswerKey, policy_template
from brokerjax.runs.hardware import announced_hardware
from brokerjax.runs.judging import judging_config
from brokerjax.runs.saved import saved_policies
from brokerjax.store.files import FORMAT_VERSION, read_document, write_document
from brokerjax.store.folder import Record, RunFolder, RunPlan
from brokerjax.training.sharding import mesh_for, over_runs, place

MAX_STATES = 10_000
MAX_ROLLOUTS = 256


def _probe(config: Config, states: int, gap: float | None, rollouts: int) -> Probe:
    if not 3 <= states <= MAX_STATES:
        raise InputError(f"--states should be from 3 to {MAX_STATES}.")
    if rollouts % 2 or not 4 <= rollouts <= MAX_ROLLOUTS:
        raise InputError(f"--rollouts should be even, from 4 to {MAX_ROLLOUTS}.")
    if gap is not None and not (np.isfinite(gap) and 0 < gap <= widest_gaps(config.game)[0]):
        raise InputError("--gap should be positive, and at most half the range of the action.")
    reward, discount, is_shaped = config.agent.training_return
    potential = AnswerKey(config.game, config.game).potential(reward) if is_shaped else None
    return Probe(gaps_for(config.game, gap), states, rollouts, reward, discount, potential)


def has_critic(config: Config) -> bool:
    return "value" in policy_template(config).abilities


def diagnose(
    folder: RunFolder, states: int, gap: float | None, rollouts: int, most_seeds: int | None = None
) -> Record:
    config = judging_config(folder, {})
    policies = dict(list(saved_policies(folder, config.game).items())[:most_seeds])
    if not has_critic(config):
        raise InputError(f"The agent in {folder.path} ({config.agent.name}) has no critic.")
    return examiner(config, states, gap, rollouts)(policies)


def examiner(
    config: Config, states: int, gap: float | None, rollouts: int
) -> Callable[[Mapping[int, Policy]], Record]:
    """From the config's policies, by seed, to their diagnosis. Its calls share a compilation."""
    probe, hardware = _probe(config, states, gap, rollouts), announced_hardware(config)
    dynamics = problem_of(config.game).dynamics

    def examine(dynamics: Dynamics, policy: Any, seed: jax.Array) -> Any:
        key = jax.random.fold_in(stream_key(Stream.DIAGNOSIS, config.evaluation.seed), seed)
        ranking_key, variance_key = jax.random.split(key)
        return (
            compare_actions(dynamics, policy, ranking_key, probe),
            explained_variance(dynamics, policy, variance_key, probe),
        )

    def summarise(found: list[Any]) -> Record:
        comparisons, variances = zip(*found, strict=True)
        summary = summarise_comparisons(comparisons, probe.gaps, config.game)
        return {"explained_variance": np.mean(variances), **summary}

    def pairs(comparisons: Any) -> Record:
        critic, truth = comparisons.critic.T, comparisons.monte_carlo.mean(-1).T
        return {
            form: {"critic": critic[i], "monte_carlo": truth[i]} for i, form in enumerate(FORMS)
        }

    program = cache(lambda mesh: jax.jit(over_runs(examine, mesh, per_run=3)))

    def diagnosis(policies: Mapping[int, Policy]) -> Record:
        entries = [
            (
                *jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), (dynamics, policy)),
                np.uint32(seed),
            )
            for seed, policy in policies.items()
        ]
        mesh = mesh_for(hardware.devices, len(entries))
        examine_all, findings = program(mesh), []
        with in_float64():
            for first in range(0, len(entries), mesh.size):  # one seed a device bounds the memory
                batch = entries[first : first + mesh.size]
                stacked = jax.device_get(examine_all(*place(mesh, batch)))
                findings += [take(stacked, index) for index in range(len(batch))]

        return {
            "format_version": FORMAT_VERSION,
            "settings": {"states": states, "gap": probe.gaps[0], "rollouts": rollouts},
            **summarise(findings),
            "runs": [
                {"seed": seed, **summarise([found]), "pairs": pairs(found[0])}
                for seed, found in zip(policies, findings, strict=True)
            ],
        }

    return diagnosis


def usual_diagnosis(folder: RunFolder, most_seeds: int | None = None) -> Record:
    return diagnose(folder, Probe(None).states, None, Probe(None).rollouts, most_seeds)


def kept_diagnosis(folder: RunFolder) -> Record:
    """The usual diagnosis, stored beside the run so that it is computed once."""
    if folder.diagnosis() is None:
        write_document(folder.diagnosis_file, usual_diagnosis(folder))
    return read_document(folder.diagnosis_file)


def needs_diagnosis(point: RunPlan) -> bool:
    is_trained = any(run["status"] == "done" for run in point.folder.results().values())
    return is_trained and point.folder.diagnosis() is None and has_critic(point.config)
