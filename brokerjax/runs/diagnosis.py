"""`diagnose`: the critic of every seed in a run folder."""

from typing import Any

import jax
import numpy as np

from brokerjax.errors import InputError
from brokerjax.evaluation.critic import FORMS, Probe, compare_actions, explained_variance, usual_gap
from brokerjax.evaluation.paths import Market
from brokerjax.evaluation.ranking import summarise_comparisons
from brokerjax.pytrees import take
from brokerjax.rollout.randomness import Stream, stream_key
from brokerjax.runs.assembly import market_of, policy_template, potential_of
from brokerjax.runs.config import Config
from brokerjax.runs.files import FORMAT_VERSION, read_document, write_document
from brokerjax.runs.folder import Record, RunFolder
from brokerjax.runs.hardware import announced_hardware
from brokerjax.runs.judging import judging_config
from brokerjax.runs.saved import saved_policies
from brokerjax.training.sharding import mesh_for, over_runs, place

MAX_STATES = 10_000
MAX_ROLLOUTS = 256


def _probe(config: Config, states: int, gap: float, rollouts: int) -> Probe:
    if not 3 <= states <= MAX_STATES:
        raise InputError(f"--states should be from 3 to {MAX_STATES}.")
    if rollouts % 2 or not 4 <= rollouts <= MAX_ROLLOUTS:
        raise InputError(f"--rollouts should be even, from 4 to {MAX_ROLLOUTS}.")
    if not (np.isfinite(gap) and 0 < gap <= (config.game.action_limit or gap)):
        raise InputError("--gap should be positive and at most game.action_limit.")
    agent: Any = config.agent
    return Probe(
        states, gap, rollouts, agent.reward, agent.discount, potential_of(agent, config.game)
    )


def has_critic(config: Config) -> bool:
    return hasattr(policy_template(config), "value")


def diagnose(
    folder: RunFolder, states: int, gap: float | None, rollouts: int, most_seeds: int | None = None
) -> Record:
    config = judging_config(folder, {})
    policies = dict(list(saved_policies(folder, config.game).items())[:most_seeds])
    if not has_critic(config):
        raise InputError(f"The agent in {folder.path} ({config.agent.name}) has no critic.")
    gap = usual_gap(config.game) if gap is None else gap
    probe, hardware = _probe(config, states, gap, rollouts), announced_hardware(config)
    market = market_of(config.game)

    def examine(market: Market, policy: Any, seed: jax.Array) -> Any:
        key = jax.random.fold_in(stream_key(Stream.DIAGNOSIS, config.evaluation.seed), seed)
        ranking_key, variance_key = jax.random.split(key)
        return (
            compare_actions(market, policy, ranking_key, probe),
            explained_variance(market, policy, variance_key, probe),
        )

    entries = [
        (*jax.tree.map(np.float64, (market, policy)), np.uint32(seed))
        for seed, policy in policies.items()
    ]
    mesh = mesh_for(hardware.devices, len(entries))
    examine_all, findings = jax.jit(over_runs(examine, mesh, per_run=3)), []
    with jax.enable_x64(True):
        for first in range(0, len(entries), mesh.size):  # one seed a device bounds the memory
            batch = entries[first : first + mesh.size]
            stacked = jax.device_get(examine_all(*place(mesh, batch)))
            findings += [take(stacked, index) for index in range(len(batch))]

    def summarise(found: list[Any]) -> Record:
        comparisons, variances = zip(*found, strict=True)
        summary = summarise_comparisons(comparisons, market.reference, probe.gap, config.game)
        return {"explained_variance": np.mean(variances), **summary}

    def pairs(comparisons: Any) -> Record:
        critic, truth = comparisons.critic.T, comparisons.monte_carlo.mean(-1).T
        return {
            form: {"critic": critic[i], "monte_carlo": truth[i]} for i, form in enumerate(FORMS)
        }

    return {
        "format_version": FORMAT_VERSION,
        "settings": {"states": states, "gap": gap, "rollouts": rollouts},
        **summarise(findings),
        "runs": [
            {"seed": seed, **summarise([found]), "pairs": pairs(found[0])}
            for seed, found in zip(policies, findings, strict=True)
        ],
    }


def usual_diagnosis(folder: RunFolder, most_seeds: int | None = None) -> Record:
    return diagnose(folder, Probe().states, None, Probe().rollouts, most_seeds)


def kept_diagnosis(folder: RunFolder) -> Record:
    """The usual diagnosis, stored beside the run so that it is computed once."""
    if folder.diagnosis() is None:
        write_document(folder.diagnosis_file, usual_diagnosis(folder))
    return read_document(folder.diagnosis_file)
