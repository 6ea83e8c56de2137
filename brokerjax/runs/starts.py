"""`training.start_from`: beginning each seed with the same seed's networks from another run.

Those policies are copied into the new folder, which can then resume whatever becomes of the old.
"""

from pathlib import Path

import jax
import numpy as np

from brokerjax.agents.base import Continuable
from brokerjax.config.building import differences, flat_keys
from brokerjax.errors import InputError
from brokerjax.networks.policy import NetworkPolicy
from brokerjax.networks.weights import Weights
from brokerjax.settings import PyTree
from brokerjax.store.arrays import Arrays, fill, named_arrays, policy_arrays
from brokerjax.store.files import write_atomically, write_document
from brokerjax.store.folder import RunFolder, RunPlan
from brokerjax.training.loop import RunState, Task

# Weights mean something else once one of these changes, even where their shapes still fit.
_MEANING = ("game.name", "game.horizon", "agent.network.", "agent.base_")
_FLAGS = ("uses_reference", "uses_model")


def _source(point: RunPlan) -> RunFolder:
    return RunFolder(Path(point.config.training.start_from or "").expanduser())


def _uncopied(point: RunPlan) -> list[int]:
    return [seed for seed in point.config.seeds if not point.folder.start_file(seed).exists()]


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {k.removeprefix(prefix): array for k, array in arrays.items() if k.startswith(prefix)}


def _fits(policy: NetworkPolicy, stored: Arrays) -> bool:
    """A network that the source lacks starts afresh, but the actor may not."""
    parts = {f"weights.{name}.": own for name, own in policy.weights.by_network.items()}
    shared = {k: own for k, own in parts.items() if k == "weights.actor." or _under(k, stored)}
    for prefix, own in (shared | {"encoder.": policy.encoder}).items():
        found, wanted = _under(prefix, stored), named_arrays(own)
        if any(name not in found or found[name].shape != wanted[name].shape for name in wanted):
            return False
    return bool(shared)


def _is_same_source(point: RunPlan, source: RunFolder) -> bool:
    """Whether it still has each policy that was copied from it."""

    def is_kept(seed: int) -> bool:
        files = (point.folder.start_file(seed), source.policy_file(seed))
        copy, own = (_under("weights.", policy_arrays(f)) if f.exists() else {} for f in files)
        return all(np.array_equal(array, own.get(name, ())) for name, array in copy.items())

    return all(map(is_kept, point.config.seeds))


def check_start(point: RunPlan, task: Task) -> None:
    """Raise `InputError` unless every seed can start as the config says."""
    if point.config.training.start_from is None or not (seeds := _uncopied(point)):
        return
    source, agent = _source(point), task.agent
    said = f"training.start_from={source.path}"
    if not isinstance(agent, Continuable):
        raise InputError(f"{said}, but {point.config.agent.name} has no networks to start from it.")
    if missing := sorted(set(seeds) - set(source.trained_seeds())):
        raise InputError(
            f"{said} has no trained seed {missing[0]}. It has {source.trained_seeds()}."
        )
    if not _is_same_source(point, source):
        raise InputError(
            f"{said} is no longer the run that the other seeds in {point.path} started from. "
            "Restore that run, or choose another --out."
        )
    there, here = source.keys(), flat_keys(point.config)
    changed = differences(*({k: s[k] for k in s if k.startswith(_MEANING)} for s in (there, here)))
    shapes = jax.eval_shape(lambda: task.agent.policy(task.agent.init(jax.random.key(0))))
    policy = jax.tree.map(lambda leaf: np.zeros(leaf.shape), shapes)
    if changed or not _fits(policy, policy_arrays(source.policy_file(seeds[0]))):
        shared = [key for key in here if key in there and key.startswith(("game", "agent"))]
        static = [key for key in shared if not isinstance(here[key], float)]
        causes = changed or differences(*({key: s[key] for key in static} for s in (there, here)))
        raise InputError(
            f"{said} has networks that do not fit. They differ in {'; '.join(causes)}."
        )


def copy_start(point: RunPlan) -> None:
    if point.config.training.start_from is None or not (seeds := _uncopied(point)):
        return
    source, metrics = _source(point), _source(point).metrics()
    earlier = (metrics["started_from"] or {}).get("transitions", 0)
    record = {
        "folder": str(source.path.resolve()),
        "transitions": earlier + max(run["transitions"] for run in metrics["runs"]),
        **{flag: metrics[flag] for flag in _FLAGS},
    }
    write_document(point.folder.start_record_file, record)
    for seed in seeds:
        write_atomically(point.folder.start_file(seed), source.policy_file(seed).read_bytes())


def with_its_scales(task: Task, file: Path) -> Task:
    """Weights only mean something beside the scales that they were learnt with."""
    stored = _under("encoder.", policy_arrays(file))

    def is_policy(part: object) -> bool:
        return isinstance(part, NetworkPolicy)

    def rescaled(part: PyTree) -> PyTree:
        return part.replace(encoder=fill(part.encoder, stored, file)) if is_policy(part) else part

    return task._replace(agent=jax.tree.map(rescaled, task.agent, is_leaf=is_policy))


@jax.jit
def _starting_with(agent: PyTree, weights: Weights) -> PyTree:
    state = agent.holding(weights)
    return state, agent.policy(state)


def with_its_weights(fresh: RunState, task: Task, file: Path) -> RunState:
    weights, stored = fresh.best_policy.weights, _under("weights.", policy_arrays(file))  # type: ignore[attr-defined]
    state, policy = _starting_with(task.agent, fill(weights, named_arrays(weights) | stored, file))
    return jax.device_get(fresh._replace(agent=state, best_policy=policy))
