"""`diagnose`: the critic of every seed in a run folder."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice

import jax
import numpy as np

from brokerjax.compute.devices import in_float64
from brokerjax.compute.programs import program
from brokerjax.compute.sharding import Spread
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
from brokerjax.exact.solution import Problem
from brokerjax.pytrees import take
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.randomness import Stream, stream_key
from brokerjax.runs.assembly import policy_template
from brokerjax.runs.games import prepared
from brokerjax.runs.hardware import announced_hardware
from brokerjax.runs.judging import judging_config
from brokerjax.runs.saved import saved_policies
from brokerjax.settings import PyTree, Record
from brokerjax.store.files import read_document, write_document
from brokerjax.store.folder import RunFolder, RunPlan
from brokerjax.store.migrations import FORMAT_VERSION

MAX_STATES = 10_000
MAX_ROLLOUTS = 256
_CPU_STATES_AT_ONCE, _STATES_AT_ONCE = 4, 32


def _probe(config: Config, states: int, gap: float | None, rollouts: int) -> Probe:
    if not 3 <= states <= MAX_STATES:
        raise InputError(f"--states should be from 3 to {MAX_STATES}.")
    if rollouts % 2 or not 4 <= rollouts <= MAX_ROLLOUTS:
        raise InputError(f"--rollouts should be even, from 4 to {MAX_ROLLOUTS}.")
    if gap is not None and not (np.isfinite(gap) and 0 < gap <= widest_gaps(config.game)[0]):
        raise InputError("--gap should be positive, and at most half the range of the action.")
    reward, discount, is_shaped = config.agent.training_return
    game = prepared(config.game)
    potential = game.training_values(reward) if is_shaped else None
    gaps = gaps_for(config.game, gap or game.usual_gap)
    return Probe(gaps, states, rollouts, reward, discount, potential)


def _examine(sizes: Probe, item: PyTree, path_seed: jax.Array, *arrays: PyTree) -> PyTree:
    """The ranking test of the states with these `numbers`, or if None the explained variance."""
    (dynamics, policy, seed, numbers), (gaps, potential) = item, arrays
    key = jax.random.fold_in(stream_key(Stream.DIAGNOSIS, path_seed), seed)
    (ranking_key, variance_key), probe = (
        jax.random.split(key),
        sizes._replace(gaps=gaps, potential=potential),
    )
    if numbers is None:
        return explained_variance(dynamics, policy, variance_key, probe)
    return compare_actions(dynamics, policy, ranking_key, probe, numbers)


def has_critic(config: Config) -> bool:
    return "value" in policy_template(config).abilities


def diagnose(
    folder: RunFolder, states: int, gap: float | None, rollouts: int, most_seeds: int | None = None
) -> Record:
    config = judging_config(folder, {})
    policies = dict(list(saved_policies(folder, config.game).items())[:most_seeds])
    if not has_critic(config):
        raise InputError(f"The agent in {folder.path} ({config.agent.name}) has no critic.")
    return diagnose_policies(config, policies, states, gap, rollouts)


def diagnose_and_keep(folder: RunFolder, states: int, gap: float | None, rollouts: int) -> Record:
    found = diagnose(folder, states, gap, rollouts)
    if Probe(gap, states, rollouts) == Probe(None) and folder.diagnosis() is None:
        with suppress(OSError):  # it only spares `report` the work, and a folder may be read-only
            write_document(folder.diagnosis_file, found)
    return found


def diagnose_policies(
    config: Config, policies: Mapping[int, Policy], states: int, gap: float | None, rollouts: int
) -> Record:
    probe, hardware = _probe(config, states, gap, rollouts), announced_hardware(config)
    game, sizes = prepared(config.game), probe._replace(gaps=None, potential=None)
    shared = np.uint32(config.evaluation.seed), probe.gaps, probe.potential
    at_once = min(_CPU_STATES_AT_ONCE if hardware.is_cpu else _STATES_AT_ONCE, states)
    blocks = np.minimum(np.arange(-(-states // at_once) * at_once), states - 1).reshape(-1, at_once)
    precise = jax.tree.map(
        lambda leaf: np.asarray(leaf, np.float64), (game.dynamics, dict(policies))
    )
    seeds = [(precise[0], precise[1][seed], np.uint32(seed)) for seed in policies]

    def started(items: list[PyTree]) -> Iterator[PyTree]:
        """Each item's finding. It compiles from now on, and plays once it is asked."""
        spread = Spread.over(hardware.devices, len(items))
        examine, size = program(_examine, sizes, spread=spread, brief=True), spread.mesh.size
        examine.prepare(spread.shapes(items[0], size), *shared)
        calls = (spread.place(items[first : first + size]) for first in range(0, len(items), size))
        found = (jax.device_get(examine(call, *shared)) for call in calls)
        return (take(own, index) for own in found for index in range(size))

    with in_float64():
        rankings = started([(*seed, numbers) for seed in seeds for numbers in blocks])
        variances = list(islice(started([(*seed, None) for seed in seeds]), len(seeds)))
        parts = [list(islice(rankings, len(blocks))) for _ in seeds]
    compared = [jax.tree.map(lambda *own: np.concatenate(own)[:states], *part) for part in parts]

    def summary(some: slice) -> Record:
        found = summarise_comparisons(
            compared[some], probe.gaps, Problem(game.dynamics, game.answer)
        )
        return {"explained_variance": np.mean(variances[some]), **found}

    def pairs(own: Comparisons) -> Record:
        views = zip(FORMS, own.critic.T, own.monte_carlo.mean(-1).T, strict=True)
        return {form: {"critic": critic, "monte_carlo": truth} for form, critic, truth in views}

    return {
        "format_version": FORMAT_VERSION,
        "settings": {"states": states, "gap": probe.gaps[0], "rollouts": rollouts},
        **summary(slice(None)),
        "runs": [
            {"seed": seed, **summary(slice(index, index + 1)), "pairs": pairs(compared[index])}
            for index, seed in enumerate(policies)
        ],
    }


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
