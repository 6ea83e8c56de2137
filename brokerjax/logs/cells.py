"""From a column's cells to numbers, labels or times. An error names the row."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from brokerjax.errors import InputError

SECOND = 10**9  # times are whole nanoseconds
DAY = 86_400 * SECOND
_BLANKS = pa.array(["", "nan", "na", "n/a", "null", "none", "-"])
_MAYBE_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"


def _text(column: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(column.cast(pa.string()))


def _first(flags: pa.Array) -> int | None:
    index = pc.index(flags, True).as_py()
    return None if index < 0 else index


def _cast(text: pa.Array, kind: pa.DataType, complain: Callable[[int], str]) -> pa.Array:
    try:
        return text.cast(kind)
    except pa.ArrowInvalid:
        for index, cell in enumerate(text):
            try:
                cell.cast(kind)
            except pa.ArrowInvalid:
                raise InputError(complain(index)) from None
        raise


def _is_numeric(column: pa.Array) -> bool:
    return any(test(column.type) for test in (pa.types.is_floating, pa.types.is_integer))


def labels(name: str, column: pa.Array, rows: np.ndarray) -> pa.DictionaryArray:
    is_uuid = isinstance(column.type, pa.BaseExtensionType | pa.FixedSizeBinaryType)
    text = _text(
        pa.array([cell and str(cell) for cell in column.to_pylist()]) if is_uuid else column
    )
    if (index := _first(pc.equal(text.fill_null(""), ""))) is not None:
        raise InputError(f"row {rows[index]} names no {name}")
    return text.dictionary_encode()


class Numbers:
    """Turns one file's columns into floats. It may use decimal commas or points, not both."""

    def __init__(self) -> None:
        self._marks: dict[str, int] = {}  # the first row that has each
        self._has_sure_comma = False

    def _from_text(self, name: str, text: pa.Array, rows: np.ndarray) -> pa.Array:
        for mark in {".", ","} - self._marks.keys():
            if (index := _first(pc.match_substring(text, mark))) is not None:
                self._marks[mark] = rows[index]
        if len(self._marks) > 1:
            raise InputError(
                f"row {self._marks[',']} has a comma in a number and row {self._marks['.']} has "
                "a point, so the comma may or may not separate thousands. Use one decimal mark"
            )
        cells = text
        if "," in self._marks:
            commas = text.filter(pc.match_substring(text, ","))
            self._has_sure_comma |= (
                pc.all(pc.match_substring_regex(commas, _MAYBE_THOUSANDS)).as_py() is False
            )
            text = pc.replace_substring(text, ",", ".")
        return _cast(
            text,
            pa.float64(),
            lambda i: f"row {rows[i]} has {cells[i].as_py()!r:.40} for {name}, not a number",
        )

    def __call__(
        self, name: str, column: pa.Array, rows: np.ndarray, may_be_blank: bool = False
    ) -> np.ndarray:
        """A blank becomes NaN."""
        if not _is_numeric(column):
            text = _text(column)
            text = (
                pc.if_else(pc.is_in(pc.utf8_lower(text), _BLANKS), None, text)
                if may_be_blank
                else text
            )
            column = self._from_text(name, text, rows)
        values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        if (bad := np.isinf(values) if may_be_blank else ~np.isfinite(values)).any():
            raise InputError(f"row {rows[bad.argmax()]} has no finite value for {name}")
        return values

    def finish(self) -> None:
        if "," in self._marks and not self._has_sure_comma:
            raise InputError(
                f"row {self._marks[',']} has a comma in a number, and every such comma could "
                "separate thousands or be a decimal mark. Write numbers without separators"
            )


def is_clock(column: pa.Array) -> bool:
    """Whether it holds timestamps, times of day or durations, and not plain numbers."""
    if pa.types.is_temporal(column.type) or _is_numeric(column):
        return not _is_numeric(column)
    return _first(pc.match_substring(_text(column), ":")) is not None


def _clock_from_text(name: str, cells: pa.Array, rows: np.ndarray) -> pa.Array:
    text = pc.replace_substring_regex(cells, r"^(?:0 days )?(\d):", r"0\1:")
    text = pc.replace_substring_regex(text, r"^(?:0 days )?(\d\d:)", r"1970-01-01 \1")
    has_zone = (
        _first(pc.match_substring_regex(text, r":\d\d(\.\d+)?(Z|[-+]\d\d:?(\d\d)?)$")) is not None
    )
    example = "2026-03-02 09:30:00" + "+00:00, as other rows are" * has_zone
    kind = pa.timestamp("ns", "UTC" if has_zone else None)
    return _cast(
        text,
        kind,
        lambda i: (
            f"row {rows[i]} has {cells[i].as_py()!r:.40} for {name}, not a time like {example}"
        ),
    )


def clock(name: str, column: Any, rows: np.ndarray, zone: str = "UTC") -> np.ndarray:
    """Nanoseconds on the wall clock of `zone`. A time that names no zone is taken to be in it."""
    if not pa.types.is_temporal(column.type):
        column = _clock_from_text(name, _text(column), rows)
    if (index := _first(column.is_null())) is not None:
        raise InputError(f"row {rows[index]} has no {name}")
    if pa.types.is_duration(column.type) or pa.types.is_time(column.type):
        column = column.cast(
            pa.duration("ns") if pa.types.is_duration(column.type) else pa.time64("ns")
        )
    elif getattr(column.type, "tz", None):
        column = pc.local_timestamp(column.cast(pa.timestamp("ns", zone)))
    else:
        column = column.cast(pa.timestamp("ns"))
    return column.cast(pa.int64()).to_numpy()
