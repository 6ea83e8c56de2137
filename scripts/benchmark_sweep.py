"""A 64-run sweep against 64 separate commands, then ten times the runs and ten times the length.

Runs are short, so that the script takes minutes. Every case starts with an empty compilation
cache. The separate commands share theirs, and as many run at once as there are cores.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import yaml

RATES, SEEDS, TRANSITIONS = np.geomspace(2e-4, 6e-3, 16).round(6).tolist(), 4, 100_000
SHORT = {
    "game.steps": 500,
    "agent.exploration": 0.6,
    "evaluation.paths": 256,
    "evaluation.selection_paths": 256,
}


def peak_gigabytes(folder: Path, *words: object) -> float:
    """Run one brokerjax command and return its peak resident memory."""
    caches = ("JAX_COMPILATION_CACHE_DIR", "BROKERJAX_TRACE_DIR")
    environment = os.environ | {name: str(folder / name) for name in caches}
    line = [sys.executable, "-m", "brokerjax", *map(str, words)]
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(line, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        log.seek(0)
        if status:
            sys.exit(log.read())
    return usage.ru_maxrss / 2**20


def sweep(folder: Path, seeds: int, transitions: int) -> float:
    settings = SHORT | {"seeds": seeds, "training.transitions": transitions}
    file = folder / "sweep.yaml"
    file.write_text(yaml.safe_dump({"set": settings, "grid": {"agent.learning_rate": RATES}}))
    return peak_gigabytes(folder, "sweep", file, "--out", folder / "out")


def separately(folder: Path, seeds: int, transitions: int) -> float:
    def train(run: tuple[float, int]) -> float:
        rate, seed = run
        own = {"agent.learning_rate": rate, "seeds": [seed], "training.transitions": transitions}
        overrides = [f"{key}={value}" for key, value in (SHORT | own).items()]
        return peak_gigabytes(folder, "train", *overrides, "--out", folder / f"{rate}-{seed}")

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return max(pool.map(train, [(rate, seed) for rate in RATES for seed in range(seeds)]))


def main() -> None:
    cases = [
        (sweep, SEEDS, TRANSITIONS),
        (separately, SEEDS, TRANSITIONS),
        (sweep, 10 * SEEDS, TRANSITIONS),
        (sweep, SEEDS, 10 * TRANSITIONS),
    ]
    for case, seeds, transitions in cases:
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            memory = case(Path(folder), seeds, transitions)
            print(
                f"{case.__name__:10} {len(RATES) * seeds:4} runs of {transitions:9,} transitions: "
                f"{time.perf_counter() - began:4.0f} s, {memory:.2f} GB in the largest process",
                flush=True,
            )


if __name__ == "__main__":
    main()
