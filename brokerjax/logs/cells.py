"""Reading the cells of a Parquet or CSV log, a batch of rows at a time."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from brokerjax.errors import InputError
from brokerjax.logs.schema import MAX_ROWS, OPTIONAL, REQUIRED, is_parquet

_LONGEST_HEADER = 2**20


class Cells(NamedTuple):
    """In the file's order. `rows` numbers them as an editor would: by line, for a CSV."""

    rows: np.ndarray
    episodes: pa.ChunkedArray
    numbers: dict[str, np.ndarray]


Batch = tuple[np.ndarray, dict[str, pa.Array]]


def _positions(header: Sequence[str]) -> dict[str, int]:
    names = [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in header]
    if missing := [name for name in REQUIRED if name not in names]:
        raise InputError(f"the header row lacks {', '.join(missing)}. It has {names[:20]!r:.400}")
    for name in (*REQUIRED, *OPTIONAL):
        if names.count(name) > 1:
            raise InputError(f"the header row has {name} twice. Keep one")
    return {name: names.index(name) for name in (*REQUIRED, *OPTIONAL) if name in names}


def _parquet_batches(path: Path) -> Iterator[Batch]:
    file = pyarrow.parquet.ParquetFile(path, pre_buffer=False)
    header, first = file.schema_arrow.names, 1
    _refuse_too_many(file.metadata.num_rows)
    wanted = {name: header[position] for name, position in _positions(header).items()}
    for batch in file.iter_batches(columns=list(wanted.values())):
        yield first + np.arange(len(batch)), {name: batch[own] for name, own in wanted.items()}
        first += len(batch)


def _csv_header(path: Path) -> tuple[int, str, list[str]]:
    """The line that holds the names, the delimiter, and the names."""
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        lines = enumerate(stream.read(_LONGEST_HEADER).split("\n"), start=1)
    number, line = next((entry for entry in lines if entry[1].strip(" \t,;")), (0, ""))
    if "\0" in line:
        raise InputError("it is not UTF-8 text. Save it as CSV in UTF-8")
    delimiter = max(",;\t", key=line.count)
    return number, delimiter, next(csv.reader([line], delimiter=delimiter))


def _csv_batches(path: Path) -> Iterator[Batch]:
    header_line, delimiter, header = _csv_header(path)
    positions, names = _positions(header), [str(index) for index in range(len(header))]
    spaces: list[int] = []  # lines of nothing else, which the parser takes for short rows
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip():
            ragged.append(row)
            return "error"
        spaces.append(row.number)
        return "skip"

    first = header_line + 1
    try:
        for batch in pyarrow.csv.open_csv(
            path,
            pyarrow.csv.ReadOptions(use_threads=False, skip_rows=header_line, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.binary())),
        ):
            rows = first + np.arange(len(batch))
            first += len(batch)
            rows += np.searchsorted(spaces - np.arange(len(spaces)), rows, side="right")
            filled = sum(pc.binary_length(column).to_numpy() for column in batch.columns) > 0
            batch = batch.filter(filled)
            yield rows[filled], {name: batch[position] for name, position in positions.items()}
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise InputError(
            f"row {ragged[0].number} has {ragged[0].actual_columns} cells, and the header has "
            f"{len(header)}"
        ) from None


def _refuse_too_many(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"it has more than {MAX_ROWS:,} rows. Use fewer episodes")


def _text(column: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(column.cast(pa.string()))


def _is_number(text: pa.Scalar) -> bool:
    try:
        text.cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True


class _Numbers:
    """Turns columns into finite floats. One file may use decimal commas or points, not both."""

    def __init__(self) -> None:
        self._marks: dict[str, int] = {}  # the first row that has each

    def _from_text(self, name: str, text: pa.Array, rows: np.ndarray) -> pa.Array:
        for mark in {".", ","} - self._marks.keys():
            if (index := pc.index(pc.match_substring(text, mark), True).as_py()) >= 0:
                self._marks[mark] = rows[index]
        if len(self._marks) > 1:
            raise InputError(
                f"row {self._marks[',']} has a comma in a number and row {self._marks['.']} has "
                "a point, so the comma may or may not separate thousands. Use one decimal mark"
            )
        if "," in self._marks:
            text = pc.replace_substring(text, ",", ".")
        try:
            return text.cast(pa.float64())
        except pa.ArrowInvalid:
            row, cell = next(
                pair for pair in zip(rows, text, strict=True) if not _is_number(pair[1])
            )
            raise InputError(
                f"row {row} has {cell.as_py()!r:.40} for {name}, not a number"
            ) from None

    def __call__(self, name: str, column: pa.Array, rows: np.ndarray) -> np.ndarray:
        if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
            column = self._from_text(name, _text(column), rows)
        values = column.cast(pa.float64()).to_numpy(zero_copy_only=False)
        if not (finite := np.isfinite(values)).all():
            raise InputError(f"row {rows[finite.argmin()]} has no finite value for {name}")
        return values


def read_cells(path: Path) -> Cells:
    """Raises `InputError`, in words that follow the file's name, or an error of the reader."""
    all_rows, episodes, as_numbers, count = [], [], _Numbers(), 0
    # Each grows in place. Kept as the reader's small chunks, a large log would be held twice.
    numbers: dict[str, bytearray] = defaultdict(bytearray)
    for rows, columns in _parquet_batches(path) if is_parquet(path) else _csv_batches(path):
        _refuse_too_many(count := count + len(rows))
        labels = _text(columns.pop("episode")).fill_null("")
        if (index := pc.index(labels, "").as_py()) >= 0:
            raise InputError(f"row {rows[index]} names no episode")
        all_rows.append(rows.astype(np.int32))
        episodes.append(labels.dictionary_encode())
        for name, column in columns.items():
            numbers[name] += as_numbers(name, column, rows).tobytes()
    if not count:
        raise InputError("it has no rows")
    arrays = {name: np.frombuffer(content) for name, content in numbers.items()}
    return Cells(np.concatenate(all_rows), pa.chunked_array(episodes), arrays)
