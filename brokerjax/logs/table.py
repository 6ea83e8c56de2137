"""A log as episodes on one grid. Gaps and duplicates are refused, naming the row."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from brokerjax.errors import InputError
from brokerjax.game.base import MAX_STEPS
from brokerjax.logs import cells
from brokerjax.logs.files import naming, read_batches
from brokerjax.logs.prices import mend_prices
from brokerjax.logs.schema import FILLS, OPTIONAL, REQUIRED, is_parquet

# Times may be rounded by this share of a step.
_SLACK = 0.25
_MOST_PADDING = 10


class LogTable(NamedTuple):
    """Episodes come longest first. After a short one's end, nothing trades or moves."""

    columns: dict[str, np.ndarray]  # each [episodes, steps]
    horizon: float
    lengths: np.ndarray
    warnings: tuple[str, ...] = ()

    def only(self, episodes: slice) -> "LogTable":
        columns = {name: column[episodes] for name, column in self.columns.items()}
        return self._replace(columns=columns, lengths=self.lengths[episodes])

    @property
    def whole(self) -> "LogTable":
        """The episodes that last the whole horizon."""
        return self.only(slice(np.sum(self.lengths == self.steps)))

    @property
    def has_next(self) -> np.ndarray:
        """Whether each step but the last has a logged successor."""
        return np.arange(1, self.steps) < self.lengths[:, None]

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
    rows: np.ndarray, episodes: np.ndarray, times: np.ndarray, labels: list[str], is_clock: bool
) -> tuple[np.ndarray, float]:
    """The steps in each episode and the horizon, given rows sorted by episode and time."""

    def refuse(index: int | np.integer, problem: str) -> None:
        where = f"episode {labels[episodes[index]]!r:.40}, time {times[index]:.15g}"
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
        refuse(
            index + 1, f"{problem}: the time before is {times[index]:.15g}, and a step is {dt:g}"
        )
    ends = np.flatnonzero(np.append(~inside, True))
    lengths = np.diff(ends, prepend=-1)
    starts, usual = ends - lengths + 1, int(lengths.max())
    # A clock starts anywhere. A count from zero that starts late has lost rows.
    if (late := np.abs(times[starts]) > _SLACK * dt).any() and not (is_clock or late.all()):
        refuse(starts[late.argmax()], "is the first of its episode, which leaves a gap from time 0")
    if usual > MAX_STEPS:
        raise InputError(f"an episode has {usual} steps, and the limit is {MAX_STEPS}")
    if len(lengths) * usual > _MOST_PADDING * len(times):
        raise InputError(f"episode {labels[lengths.argmax()]!r:.40} is far longer than the rest")
    span = times[ends[lengths.argmax()]] - times[starts[lengths.argmax()]]
    return lengths, float(f"{span * usual / (usual - 1):.6g}")


def _read(path: Path) -> tuple[np.ndarray, pa.ChunkedArray, dict[str, np.ndarray], bool]:
    """Row numbers, episodes and numbers in the file's order, and whether times were a clock's."""
    all_rows, episodes, as_numbers, is_clock = [], [], cells.Numbers(), False
    # Each grows in place. Kept as the reader's small chunks, a large log would be held twice.
    numbers: dict[str, bytearray] = defaultdict(bytearray)
    for rows, columns in read_batches(path, REQUIRED, OPTIONAL):
        all_rows.append(rows.astype(np.int32))
        episodes.append(cells.labels("episode", columns.pop("episode"), rows))
        if is_clock := is_clock or cells.is_clock(columns["time"]):
            columns["time"] = pa.array(cells.clock("time", columns["time"], rows) / cells.SECOND)
        trades = (*FILLS, *FILLS.values())
        found = {k: as_numbers(k, column, rows, k in trades) for k, column in columns.items()}
        for speed, price in FILLS.items():  # a step with no trade needs no price
            is_idle = (found[speed] == 0) | (np.isnan(found[speed]) & np.isnan(found[price]))
            for name, filler in ((speed, 0), (price, found["midprice"])):
                found[name] = as_numbers(
                    name, pa.array(np.where(is_idle, filler, found[name])), rows
                )
        for name, values in found.items():
            numbers[name] += values.tobytes()
    as_numbers.finish()
    arrays = {name: np.frombuffer(content) for name, content in numbers.items()}
    return np.concatenate(all_rows), pa.chunked_array(episodes), arrays, is_clock


def _arranged(path: Path) -> LogTable:
    rows, named, numbers, is_clock = _read(path)
    (episodes, labels), times = _ranks(named), numbers.pop("time")
    order = np.lexsort((times, episodes))
    lengths, horizon = _check_grid(rows[order], episodes[order], times[order], labels, is_clock)
    del times, episodes
    longest_first, steps = np.argsort(-lengths, stable=True), np.arange(lengths.max())
    starts, lengths = (lengths.cumsum() - lengths)[longest_first], lengths[longest_first]
    order = order[starts[:, None] + np.minimum(steps, lengths[:, None] - 1)]
    # One at a time, so that the log is never held twice.
    columns = {name: numbers.pop(name)[order] for name in list(numbers)}
    is_over = steps >= lengths[:, None]
    for name in columns.keys() & {*FILLS, "reward"}:
        columns[name][is_over] = 0
    return LogTable(columns, horizon, lengths, tuple(mend_prices(columns, rows[order], lengths)))


def read_log(path: Path) -> LogTable:
    is_parquet(path)
    with naming(f"the log {path}"):
        return _arranged(path)
