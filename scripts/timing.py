"""Timing commands from outside their process, and reporting what a benchmark found."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from brokerjax.store.files import to_json

Row = dict[str, Any]
COMMAND = [sys.executable, "-m", "brokerjax"]


def with_caches(folder: Path) -> dict[str, str]:
    """The environment of a command that keeps its traces and compilations in `folder`."""
    return os.environ | {
        "BROKERJAX_TRACE_DIR": str(folder / "traced"),
        "JAX_COMPILATION_CACHE_DIR": str(folder / "compiled"),
        "JAX_ENABLE_COMPILATION_CACHE": "true",
    }


def timed(cache: Path, *words: object, checkout: Path | None = None) -> Row:
    """Run one brokerjax command, perhaps another checkout's. Its seconds and peak memory."""
    paths = [str(path) for path in (checkout, Path(__file__).parent) if path]
    environment = with_caches(cache) | {"PYTHONPATH": os.pathsep.join(paths)}
    with tempfile.TemporaryFile("w+") as log:
        line, began = [*COMMAND, *map(str, words)], time.perf_counter()
        process = subprocess.Popen(line, env=environment, cwd=checkout, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        log.seek(0)
        if status:
            sys.exit(log.read())
    return {"seconds": time.perf_counter() - began, "gigabytes": usage.ru_maxrss / 2**20}


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--json", type=Path, help="also write the results here")
    return parser


def report(rows: Iterable[Row], file: Path | None) -> None:
    found = []
    for row in rows:
        found.append(row)
        print(to_json(row, indent=None), end="", flush=True)
        if file:
            file.write_text(to_json(found))
