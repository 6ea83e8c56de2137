"""Deciding which runs train together: those that share a compiled program, as memory allows."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from brokerjax.pytrees import static_part
from brokerjax.runs.config import Config
from brokerjax.runs.folder import Point
from brokerjax.runs.hardware import Hardware


class Run(NamedTuple):
    point: Point
    seed: int


class Group(NamedTuple):
    """Points that differ only in traced values, and their runs in batches."""

    points: list[Point]
    batches: list[list[Run]]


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
    return structure, config.game.has_answer, log, loop, config.evaluation


def by_shape(points: Sequence[Point]) -> list[list[Point]]:
    groups: dict[Hashable, list[Point]] = {}
    for point in points:
        groups.setdefault(_shape(point.config), []).append(point)
    return list(groups.values())


def plan(points: Sequence[Point], hardware: Hardware) -> list[Group]:
    """The plan ignores what is finished, so a resumed command forms the same batches."""
    groups = []
    for members in by_shape(points):
        runs = [Run(point, seed) for point in members for seed in point.config.seeds]
        count = -(-len(runs) // hardware.training_batch(members[0].config))
        size = -(-len(runs) // count)
        groups.append(Group(members, [runs[i : i + size] for i in range(0, len(runs), size)]))
    return groups
