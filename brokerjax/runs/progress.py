"""Telling the user what is going on, always on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

STARTED = "started"
Show = Callable[[int, str], None]  # told the updates done, and a status
_LOG_SECONDS = 10


def _console() -> Console:
    return Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def announce(message: str) -> None:
    _console().print(message)


@contextmanager
def progress_bar(label: str, updates: int) -> Iterator[Show]:
    """A log file gets occasional lines, not a bar."""
    console, logged_at = _console(), -float("inf")
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[status]}", markup=False),
    )
    bar = Progress(*columns, console=console, disable=not console.is_terminal, transient=True)
    task = bar.add_task(label, total=updates, status="compiling")

    def show(done: int, status: str) -> None:
        nonlocal logged_at
        bar.update(task, completed=done, status=status)
        is_due = status == STARTED or time.monotonic() - logged_at >= _LOG_SECONDS
        if is_due and not console.is_terminal:
            left = bar.tasks[0].time_remaining
            console.print(
                f"{label} {done}/{updates}: {status}" + (f", {left} s left" if left else "")
            )
            logged_at = time.monotonic()

    with bar:
        yield show


@contextmanager
def counter(label: str) -> Iterator[Callable[[int], None]]:
    """Yields `add(count)`, for work of unknown length."""
    console, total, logged_at = _console(), 0, time.monotonic()

    def add(count: int) -> None:
        nonlocal total, logged_at
        total += count
        status.update(f"{label}: {total:,}")
        if not console.is_terminal and time.monotonic() - logged_at >= _LOG_SECONDS:
            console.print(f"{label}: {total:,}")
            logged_at = time.monotonic()

    with console.status(label) as status:
        yield add
    console.print(f"{label}: {total:,}")
