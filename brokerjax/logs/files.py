"""Reading named columns of a Parquet or CSV file, a batch of rows at a time."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from brokerjax.errors import InputError
from brokerjax.logs.schema import MAX_ROWS, is_parquet

_LONGEST_HEADER = 2**20
_MOST_TITLE_LINES = 50
# Its rows, numbered as an editor would (by line, for a CSV), and its columns.
Batch = tuple[np.ndarray, dict[str, pa.Array]]


def _plain(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def _positions(
    header: Sequence[str], required: Sequence[str], optional: Sequence[str]
) -> dict[str, int]:
    names = list(map(_plain, header))
    if missing := [name for name in required if _plain(name) not in names]:
        raise InputError(f"the header row lacks {', '.join(missing)}. It has {names[:20]!r:.400}")
    wanted = [name for name in (*required, *optional) if _plain(name) in names]
    if twice := [name for name in wanted if names.count(_plain(name)) > 1]:
        raise InputError(f"the header row has {twice[0]} twice. Keep one")
    return {name: names.index(_plain(name)) for name in wanted}


def _parquet_batches(
    path: Path, required: Sequence[str], optional: Sequence[str]
) -> Iterator[Batch]:
    file = pyarrow.parquet.ParquetFile(path, pre_buffer=False)
    header, first = file.schema_arrow.names, 1
    _refuse_too_many(file.metadata.num_rows)
    wanted = {
        name: header[position] for name, position in _positions(header, required, optional).items()
    }
    for batch in file.iter_batches(columns=list(wanted.values())):
        yield first + np.arange(len(batch)), {name: batch[own] for name, own in wanted.items()}
        first += len(batch)


def _csv_header(path: Path, required: Sequence[str]) -> tuple[int, str, list[str]]:
    """The line that holds the names, below any title; the delimiter; and the names."""
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        lines = stream.read(_LONGEST_HEADER).split("\n")
    if "\0" in lines[0]:
        raise InputError("it is not UTF-8 text. Save it as CSV in UTF-8")
    filled = [(n, line) for n, line in enumerate(lines, start=1) if line.strip(" \t,;")] or [
        (0, "")
    ]
    candidates = [
        (number, delimiter, next(csv.reader([line], delimiter=delimiter)))
        for number, line in filled[:_MOST_TITLE_LINES]
        for delimiter in [max(",;\t", key=line.count)]
    ]
    return max(
        candidates, key=lambda found: len({*map(_plain, found[2])} & {*map(_plain, required)})
    )


def _csv_batches(path: Path, required: Sequence[str], optional: Sequence[str]) -> Iterator[Batch]:
    header_line, delimiter, header = _csv_header(path, required)
    positions, names = (
        _positions(header, required, optional),
        [str(index) for index in range(len(header))],
    )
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


def read_batches(
    path: Path, required: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[Batch]:
    count, read = 0, _parquet_batches if is_parquet(path) else _csv_batches
    for rows, columns in read(path, required, optional):
        _refuse_too_many(count := count + len(rows))
        yield rows, columns
    if not count:
        raise InputError("it has no rows")


@contextmanager
def naming(file: str) -> Iterator[None]:
    """Errors inside are in words that follow the file's name."""
    try:
        yield
    except (InputError, OSError, csv.Error, pa.ArrowException) as error:
        raise InputError(f"Cannot use {file}: {error}.") from None
