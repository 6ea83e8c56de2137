"""Deciding which runs train together, and the compiled loop that they share."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from brokerjax.agents.settings.common import GradientSettings
from brokerjax.agents.settings.on_policy import PPOSettings
from brokerjax.compute.limits import spare_files
from brokerjax.compute.sharding import Spread
from brokerjax.config.schema import Config, EngineName
from brokerjax.errors import InputError
from brokerjax.exact.answers import LinearAnswer
from brokerjax.pytrees import static_part
from brokerjax.rollout.engines import Engine
from brokerjax.runs.games import prepared
from brokerjax.runs.hardware import GIGABYTE, USABLE_SHARE, Hardware
from brokerjax.runs.point import Point
from brokerjax.store.folder import RunPlan
from brokerjax.training.batch import BatchLoop
from brokerjax.training.loop import Schedule

_CPU_RUNS_PER_DEVICE = 16  # wider batches fall out of the cache and gain nothing
_LARGE_MINIBATCH = 4e6  # samples × width², at which one run fills a core's cache
_BRIEF_TRANSITIONS = 4_000_000  # PPO trains on this many in about the time that it compiles
# More paths fill a card at every step, so Newton's extra arithmetic would no longer be free.
# Estimated, not measured: see docs/gpu.md.
_MOST_PARALLEL_PATHS = 4096
_MOST_PARALLEL_SIZE = 9  # variables and actions


class Run(NamedTuple):
    plan: RunPlan
    seed: int


def _shape(config: Config) -> Hashable:
    structure = tuple(map(static_part, (config.agent, config.game, config.training_game)))
    # A batch shares one log, whose states and rewards are rebuilt for one game.
    log = (config.data, config.game) if config.agent.uses_log else None
    loop = config.training.validations, config.training.unroll, config.training.engine
    return structure, log, config.updates, loop, config.evaluation


def by_shape(plans: Sequence[RunPlan]) -> list[list[RunPlan]]:
    """Groups whose configs differ only in traced values."""
    groups: dict[Hashable, list[RunPlan]] = {}
    for plan in plans:
        groups.setdefault(_shape(plan.config), []).append(plan)
    return list(groups.values())


def in_batches(plans: Sequence[RunPlan], hardware: Hardware) -> list[list[Run]]:
    """Of one shape. This ignores what is finished, so a resumed command forms the same batches."""
    runs = [Run(plan, seed) for plan in plans for seed in plan.config.seeds]
    most = _CPU_RUNS_PER_DEVICE * len(hardware.devices) if hardware.is_cpu else len(runs)
    # Each point in a batch holds its lock open, and the batch may begin and end within one.
    most = min(most, max(1, (spare_files() - 1) * min(len(plan.config.seeds) for plan in plans)))
    size = -(-len(runs) // -(-len(runs) // most))
    return [runs[first : first + size] for first in range(0, len(runs), size)]


def usual_engine(config: Config, runs: int, hardware: Hardware) -> EngineName:
    """What `training.engine` comes to, memory aside. Newton's method needs a small, smooth loop."""
    if config.training.engine != "auto":
        return config.training.engine
    agent, game = config.agent, config.game
    paths = config.transitions_per_update // config.training_game.steps
    suits_newton = (
        not hardware.is_cpu
        and isinstance(agent, GradientSettings)
        and not (agent.network.lstm or agent.chooses_from_grid or agent.uses_log)
        and paths * -(-runs // len(hardware.devices)) <= _MOST_PARALLEL_PATHS
        and len(game.state_names) + len(game.action_names) <= _MOST_PARALLEL_SIZE
        and isinstance(prepared(game).simplified.answer, LinearAnswer)
    )
    return "parallel" if suits_newton else "sequential"


def loop_for(config: Config, runs: int, engine: EngineName, hardware: Hardware) -> BatchLoop:
    agent, devices, is_large, is_brief = config.agent, hardware.devices, False, False
    if hardware.is_cpu and isinstance(agent, PPOSettings):
        samples = agent.paths * agent.decisions_on(config.training_game.steps) / agent.minibatches
        is_large = samples * max(agent.network.hidden) ** 2 >= _LARGE_MINIBATCH
        transitions = config.training.transitions * -(-runs // len(devices))
        is_brief = (
            agent.epochs == 1 and not agent.network.lstm and transitions <= _BRIEF_TRANSITIONS
        )
    schedule = Schedule(
        updates=config.updates,
        periods=min(config.training.validations, config.updates),
        validation_paths=config.evaluation.validation_paths,
        path_seed=config.evaluation.seed,
        block=hardware.path_block(prepared(config.game).dynamics),
        engine=Engine(engine, hardware.unroll(config)),
        transitions_per_update=config.transitions_per_update,
    )
    return BatchLoop(
        schedule, Spread.over(devices, runs)._replace(in_turn=is_large), runs, is_brief
    )


def bytes_taken(loop: BatchLoop, point: Point) -> int:
    """Of the host's memory for CPUs, and of each card's for GPUs."""
    each = loop.prepare(point.task, point.log and point.log.log).bytes
    return each * loop.spread.mesh.size if loop.spread.is_cpu else each


def within_memory(loop: BatchLoop, point: Point, hardware: Hardware) -> BatchLoop:
    """`loop` if it fits, or else the widest that does. Refuses a config of which no run fits."""
    needed, config, engine = bytes_taken(loop, point), point.config, loop.schedule.engine.name
    if needed <= hardware.memory:
        return loop
    if engine == "parallel" and config.training.engine == "auto" and not point.folder.engine():
        return within_memory(loop_for(config, loop.width, "sequential", hardware), point, hardware)
    if loop.width > 1:
        fewer = max(1, int(loop.width * hardware.memory / needed))
        return within_memory(loop_for(config, fewer, engine, hardware), point, hardware)
    raise InputError(
        f"One run needs about {needed / GIGABYTE:.3g} GB, and the limit here is "
        f"{hardware.memory / GIGABYTE:.3g} GB (training.memory_gb, by default {USABLE_SHARE:.0%} "
        "of the device). Lower agent.paths, game.steps or agent.network.hidden."
    )
