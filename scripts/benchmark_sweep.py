"""A 64-run sweep against 64 separate commands, then ten times the runs and ten times the length.

Runs are short, so that the script takes minutes. Every case starts with an empty compilation
cache. The separate commands share theirs, and as many run at once as there are cores.
"""

import os
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import yaml
from timing import Row, parser_for, report, timed

RATES, SEEDS, TRANSITIONS = np.geomspace(2e-4, 6e-3, 16).round(6).tolist(), 4, 100_000
SHORT = {
    "game.steps": 500,
    "agent.exploration": 0.6,
    "evaluation.paths": 256,
    "evaluation.selection_paths": 256,
}


def sweep(folder: Path, seeds: int, transitions: int) -> float:
    settings = SHORT | {"seeds": seeds, "training.transitions": transitions}
    file = folder / "sweep.yaml"
    file.write_text(yaml.safe_dump({"set": settings, "grid": {"agent.learning_rate": RATES}}))
    return timed(folder, "sweep", file, "--out", folder / "out")["gigabytes"]


def separately(folder: Path, seeds: int, transitions: int) -> float:
    def train(run: tuple[float, int]) -> float:
        rate, seed = run
        own = {"agent.learning_rate": rate, "seeds": [seed], "training.transitions": transitions}
        overrides = [f"{key}={value}" for key, value in (SHORT | own).items()]
        return timed(folder, "train", *overrides, "--out", folder / f"{rate}-{seed}")["gigabytes"]

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return max(pool.map(train, [(rate, seed) for rate in RATES for seed in range(seeds)]))


def cases() -> Iterator[Row]:
    for case, seeds, transitions in [
        (separately, SEEDS, TRANSITIONS),
        (sweep, SEEDS, TRANSITIONS),
        (sweep, 10 * SEEDS, TRANSITIONS),
        (sweep, SEEDS, 10 * TRANSITIONS),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            memory = case(Path(folder), seeds, transitions)
            sizes = {"case": case.__name__, "runs": len(RATES) * seeds, "transitions": transitions}
            yield sizes | {"seconds": time.perf_counter() - began, "gigabytes": memory}


if __name__ == "__main__":
    report(cases(), parser_for(__doc__).parse_args().json)
