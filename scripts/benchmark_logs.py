"""How good a hedge 250 logged episodes give, and time and memory on logs of 4M and 40M rows."""

import tempfile
import time
from pathlib import Path

from benchmark_sweep import peak_gigabytes

import brokerjax
from brokerjax.exact.solution import problem_of, score_rule
from brokerjax.games.broker.game import Broker


def calibrated_losses(folder: Path, signal: bool) -> list[float]:
    """The exact LQ loss, in the true game, of the hedge solved from each of five logs."""
    truth, losses = problem_of(Broker()), []
    for seed in range(5):
        log = folder / f"{signal}-{seed}.parquet"
        brokerjax.collect(
            None, {"collect": {"episodes": 250, "seed": seed, "signal": signal}}, out=log
        )
        believed = problem_of(Broker(**brokerjax.calibrate(log)["game"]))
        losses.append(float(score_rule(truth.dynamics, believed.answer.rule).lq_loss))
    return losses


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for signal in (True, False):
            losses = ", ".join(f"{loss:.2g}" for loss in calibrated_losses(folder, signal))
            print(f"signal logged: {signal}; LQ loss {losses}", flush=True)
        for episodes in (800, 8000):
            for kind in ("parquet", "csv"):
                log = folder / f"large.{kind}"
                rows = brokerjax.collect(None, {"collect.episodes": episodes}, out=log)["rows"]
                commands = {"calibrate": ["calibrate", log]}
                if kind == "parquet":
                    short = ["training.transitions=1e5", "evaluation.paths=64", "seeds=2"]
                    out = ["--out", folder / f"run-{episodes}"]
                    commands["train"] = ["train", "cql", f"data.path={log}", *short, *out]
                for label, words in commands.items():
                    began = time.perf_counter()
                    memory = peak_gigabytes(folder, *words)
                    seconds = time.perf_counter() - began
                    print(
                        f"{label} {kind} {rows:,} rows: {seconds:.0f} s, {memory:.1f} GB",
                        flush=True,
                    )
                log.unlink()


if __name__ == "__main__":
    main()
