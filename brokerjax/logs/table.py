"""A log as whole episodes on one grid. Anything short of that is refused, naming the row."""

import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from brokerjax.errors import InputError
from brokerjax.games.base import MAX_STEPS
from brokerjax.logs.cells import Cells, read_cells
from brokerjax.logs.schema import is_parquet

# Times may be rounded by this share of a step.
_SLACK = 0.25


class LogTable(NamedTuple):
    columns: dict[str, np.ndarray]  # each [episodes, steps]
    horizon: float

    @property
    def episodes(self) -> int:
        return self.columns["inventory"].shape[0]

    @property
    def steps(self) -> int:
        return self.columns["inventory"].shape[1]

    @property
    def dt(self) -> float:
        return self.horizon / self.steps


def _ranks(episodes: pa.ChunkedArray) -> tuple[np.ndarray, list[str]]:
    """Each row's episode, numbered in an order that does not depend on the file's."""
    coded = episodes.combine_chunks()
    labels = coded.dictionary.to_pylist()
    order = sorted(range(len(labels)), key=lambda index: (len(labels[index]), labels[index]))
    ranks = np.argsort(order).astype(np.int32)[coded.indices.to_numpy()]
    return ranks, [labels[index] for index in order]


def _check_grid(
    rows: np.ndarray, episodes: np.ndarray, times: np.ndarray, labels: list[str]
) -> int:
    """The steps in an episode, given rows sorted by episode and time."""

    def refuse(index: int | np.integer, problem: str) -> None:
        where = f"episode {labels[episodes[index]]!r:.40}, time {times[index]:g}"
        raise InputError(f"row {rows[index]} ({where}) {problem}")

    gaps, inside = np.diff(times), episodes[1:] == episodes[:-1]
    if (twice := inside & (gaps == 0)).any():
        refuse(twice.argmax() + 1, f"is a duplicate of row {rows[twice.argmax()]}")
    if not inside.any():
        raise InputError("every episode has one row, so the length of a step is unknown")
    dt = np.quantile(gaps[inside], 0.5, method="lower", overwrite_input=True)
    if (uneven := inside & (np.abs(gaps - dt) > _SLACK * dt)).any():
        index = uneven.argmax()
        problem = "follows a gap" if gaps[index] > dt else "comes too soon"
        refuse(index + 1, f"{problem}: the time before is {times[index]:g}, and a step is {dt:g}")
    ends = np.flatnonzero(np.append(~inside, True))
    lengths = np.diff(ends, prepend=-1)
    starts, usual = ends - lengths + 1, int(lengths.max())
    if (late := np.abs(times[starts]) > _SLACK * dt).any():
        refuse(starts[late.argmax()], "is the first of its episode, which leaves a gap from time 0")
    if (short := lengths < usual).any():
        longest = labels[lengths.argmax()]
        refuse(ends[short.argmax()], f"ends its episode, a gap: {longest!r:.40} has {usual} steps")
    if usual > MAX_STEPS:
        raise InputError(f"an episode has {usual} steps, and the limit is {MAX_STEPS}")
    return usual


def _arrange(cells: Cells) -> LogTable:
    (episodes, labels), times = _ranks(cells.episodes), cells.numbers.pop("time")
    order = np.lexsort((times, episodes))
    times = times[order]
    steps = _check_grid(cells.rows[order], episodes[order], times, labels)
    horizon = float(f"{times[steps - 1] * steps / (steps - 1):.6g}")
    del times, episodes
    columns = {}
    for name in list(cells.numbers):  # one at a time, so that the log is never held twice
        columns[name] = cells.numbers.pop(name)[order].reshape(-1, steps)
    return LogTable(columns, horizon)


def read_log(path: Path) -> LogTable:
    is_parquet(path)
    try:
        return _arrange(read_cells(path))
    except (InputError, OSError, csv.Error, pa.ArrowException) as error:
        raise InputError(f"Cannot use the log {path}: {error}.") from None
