"""Deciding which runs train together: those that share a compiled program, as memory allows."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from brokerjax.config.schema import Config
from brokerjax.errors import InputError
from brokerjax.exact.solution import solve_game
from brokerjax.pytrees import static_part
from brokerjax.runs.hardware import Hardware
from brokerjax.store.folder import RunPlan


class Run(NamedTuple):
    point: RunPlan
    seed: int


class Group(NamedTuple):
    """Points that differ only in traced values, and their runs in batches."""

    points: list[RunPlan]
    batches: list[list[Run]]


def _kinds_of_answer(config: Config) -> tuple[type, ...] | None:
    try:
        return tuple(type(solve_game(game)[1]) for game in (config.game, config.training_game))
    except InputError:  # the point will fail by itself
        return None


def _shape(config: Config) -> Hashable:
    structure = tuple(map(static_part, (config.agent, config.game, config.training_game)))
    # A batch shares one log, whose states and rewards are rebuilt for one game.
    log = (config.data, config.game) if config.agent.uses_log else None
    loop = (
        config.updates,
        config.training.validations,
        config.training.unroll,
        config.training.engine,
    )
    return structure, _kinds_of_answer(config), log, loop, config.evaluation


def by_shape(points: Sequence[RunPlan]) -> list[list[RunPlan]]:
    groups: dict[Hashable, list[RunPlan]] = {}
    for point in points:
        groups.setdefault(_shape(point.config), []).append(point)
    return list(groups.values())


def plan(points: Sequence[RunPlan], hardware: Hardware) -> list[Group]:
    """The plan ignores what is finished, so a resumed command forms the same batches."""
    groups = []
    for members in by_shape(points):
        runs = [Run(point, seed) for point in members for seed in point.config.seeds]
        count = -(-len(runs) // hardware.training_batch(members[0].config))
        size = -(-len(runs) // count)
        groups.append(Group(members, [runs[i : i + size] for i in range(0, len(runs), size)]))
    return groups
