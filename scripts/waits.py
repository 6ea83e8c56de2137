"""How long a user waits for the command line, from outside its process."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

_COMMAND = [sys.executable, "-m", "brokerjax"]


def training(cache: Path, *overrides: str, timeout: float | None = None) -> dict[str, Any]:
    """Time `brokerjax train` into a new folder, with `cache` for its traces and compilations."""
    caches = {
        "BROKERJAX_TRACE_DIR": str(cache / "traced"),
        "JAX_COMPILATION_CACHE_DIR": str(cache / "compiled"),
        "JAX_ENABLE_COMPILATION_CACHE": "true",
    }
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        line, began = [*_COMMAND, "train", *overrides, "--out", folder], time.perf_counter()
        process = subprocess.Popen(line, env=os.environ | caches, stdout=log, stderr=log)
        started = None
        while process.poll() is None:
            if started is None and b": started" in os.pread(log.fileno(), 10_000, 0):
                started = time.perf_counter() - began
            if timeout and time.perf_counter() - began > timeout:
                process.kill()
                process.wait()
                raise TimeoutError(f"not finished after {timeout:.0f} s")
            time.sleep(0.02)
        seconds = time.perf_counter() - began
        if process.returncode:
            raise RuntimeError(os.pread(log.fileno(), 100_000, 0).decode())
        metrics = json.loads(Path(folder, "metrics.json").read_bytes())
    return {
        "seconds": seconds,
        "started_after": started,
        "train_seconds": metrics["timing"]["train_seconds"],
        "worst_lq_loss": max(run["test"]["lq_loss"] for run in metrics["runs"]),
    }


def _reply_seconds(status: int, *words: str) -> float:
    began = time.perf_counter()
    reply = subprocess.run([*_COMMAND, *words], capture_output=True, check=False)
    if reply.returncode != status:
        raise RuntimeError(reply.stderr.decode())
    return time.perf_counter() - began


def measure(seeds: int) -> dict[str, Any]:
    """Each seed of `default` alone, first with empty caches and then again."""
    cold, warm = [], []
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as cache:
            cold.append(training(Path(cache), f"seeds=[{seed}]"))
            warm.append(training(Path(cache), f"seeds=[{seed}]"))
    seconds = {
        "one seed, cold": [run["seconds"] for run in cold],
        "one seed, warm": [run["seconds"] for run in warm],
        "until training starts, warm": [run["started_after"] for run in warm],
        "--help": [_reply_seconds(0, "--help") for _ in range(seeds)],
        "a misspelt key": [_reply_seconds(2, "train", "agent.pahts=4") for _ in range(seeds)],
    }
    for name, values in seconds.items():
        print(f"{name:44} {statistics.median(values):.2f} s [{min(values):.2f}, {max(values):.2f}]")
    losses = [run["worst_lq_loss"] for run in cold]
    print(f"{'LQ loss of the worst seed':44} {max(losses):.4f}")
    return {"seconds": seconds, "lq_losses": losses}
