"""Reading docs/results, and the register of tables made from it."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from brokerjax.reporting.numbers import estimate
from brokerjax.reporting.sweep_tables import measured

DOCS = Path(__file__).parents[2] / "docs"
Row = dict[str, Any]
Rows = Iterator[Sequence[str]]  # the header first
TABLES: dict[str, Callable[[], Rows]] = {}


def table(function: Callable[[], Rows]) -> Callable[[], Rows]:
    TABLES[function.__name__] = function
    return function


def results(name: str, part: str = "rows") -> list[Row]:
    return json.loads((DOCS / "results" / f"{name}.json").read_text())[part]


def by_label(name: str) -> dict[str, Row]:
    return {row["label"]: row for row in results(name)}


def described(found: Row) -> str:
    return estimate(found["mean"], found["ci95"])


def regret_of(row: Row) -> str:
    return measured(row, "regret") + f" ({row['diverged']} diverged)" * bool(row["diverged"])


def count(value: float) -> str:
    return f"{round(value / 1e6, 1):,g}M" if value >= 1e6 else f"{value:,.0f}"
