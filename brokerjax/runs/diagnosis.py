"""`diagnose`: the critic of every seed in a run folder."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from brokerjax.config.schema import Config
from brokerjax.errors import InputError
from brokerjax.evaluation.critic import (
    FORMS,
    Comparisons,
    Probe,
    compare_actions,
    explained_variance,
    gaps_for,
    widest_gaps,
)
from brokerjax.evaluation.ranking import summarise_comparisons
from brokerjax.exact.solution import problem_of
from brokerjax.games.dynamics import Dynamics
from brokerjax.networks.policy import NetworkPolicy
from brokerjax.platforms import in_float64
from brokerjax.programs import Program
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


def _in_float64(tree: Any) -> Any:
    return jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), tree)


def _precise(policy: Policy) -> Any:
    """In float64, but for the actor. It takes most of the time, and its rounding costs nothing."""
    precise = _in_float64(policy)
    if isinstance(policy, NetworkPolicy) and "actor" in policy.weights:
        return precise.including(actor=policy.weights["actor"])
    return precise


@lru_cache(maxsize=8)
def _program(test: str, mesh: Mesh, sizes: Probe) -> Program:
    def examine(dynamics: Dynamics, policy: Any, seed: jax.Array, *shared: Any) -> Any:
        path_seed, gaps, potential = shared
        key = jax.random.fold_in(stream_key(Stream.DIAGNOSIS, path_seed), seed)
        ranking_key, variance_key = jax.random.split(key)
        probe = sizes._replace(gaps=gaps, potential=potential)
        if test == "variance":
            return explained_variance(dynamics, policy, variance_key, probe)
        return tuple(compare_actions(dynamics, policy, ranking_key, probe))

    mapped = over_runs(examine, mesh, per_run=3, shared=3)
    return Program(mapped, test, mesh.devices.shape, sizes, tuning="some")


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


def diagnose_and_keep(folder: RunFolder, states: int, gap: float | None, rollouts: int) -> Record:
    found = diagnose(folder, states, gap, rollouts)
    if Probe(gap, states, rollouts) == Probe(None) and folder.diagnosis() is None:
        with suppress(OSError):  # it only spares `report` the work, and a folder may be read-only
            write_document(folder.diagnosis_file, found)
    return found


def examiner(
    config: Config, states: int, gap: float | None, rollouts: int
) -> Callable[[Mapping[int, Policy]], Record]:
    """From the config's policies, by seed, to their diagnosis."""
    probe, hardware = _probe(config, states, gap, rollouts), announced_hardware(config)
    dynamics = problem_of(config.game).dynamics

    shared = np.uint32(config.evaluation.seed), probe.gaps, probe.potential
    sizes = probe._replace(gaps=None, potential=None)

    def started(test: str, mesh: Mesh, entries: list[Any]) -> Iterator[Any]:
        """Each seed's finding. It compiles from now on, and plays once it is asked."""
        program, at_once = _program(test, mesh, sizes), mesh.shape["runs"]  # to bound the memory
        batches = [place(mesh, entries[i : i + at_once]) for i in range(0, len(entries), at_once)]
        program.prepare(*batches[0], *shared)
        found = (jax.device_get(program(*batch, *shared)) for batch in batches)
        return islice((take(own, i) for own in found for i in range(at_once)), len(entries))

    def summarise(found: list[Any]) -> Record:
        comparisons, variances = zip(*found, strict=True)
        summary = summarise_comparisons(comparisons, probe.gaps, config.game)
        return {"explained_variance": np.mean(variances), **summary}

    def pairs(comparisons: Any) -> Record:
        critic, truth = comparisons.critic.T, comparisons.monte_carlo.mean(-1).T
        return {
            form: {"critic": critic[i], "monte_carlo": truth[i]} for i, form in enumerate(FORMS)
        }

    def diagnosis(policies: Mapping[int, Policy]) -> Record:
        entries = [
            (_in_float64(dynamics), _precise(policy), np.uint32(seed))
            for seed, policy in policies.items()
        ]
        with in_float64():
            rankings = started("ranking", hardware.diagnosis_mesh(len(entries)), entries)
            variances = list(started("variance", mesh_for(hardware.devices, len(entries)), entries))
            findings = [(Comparisons(*own), v) for own, v in zip(rankings, variances, strict=True)]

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
