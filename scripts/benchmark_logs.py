"""How good a hedge 250 logged episodes give, or time and memory on files of 4M and 40M rows."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from timing import Row, parser_for, report, timed

import brokerjax
from brokerjax.broker.game import Broker
from brokerjax.exact.solution import score_rule
from brokerjax.runs.games import prepared


def calibrated_losses(folder: Path, signal: bool) -> list[float]:
    """The exact LQ loss, in the true game, of the hedge solved from each of five logs."""
    truth, losses = prepared(Broker()), []
    for seed in range(5):
        log = folder / f"{signal}-{seed}.parquet"
        brokerjax.collect(
            None, {"collect": {"episodes": 250, "seed": seed, "signal": signal}}, out=log
        )
        believed = prepared(Broker(**brokerjax.calibrate(log)["game"]))
        losses.append(float(score_rule(truth.dynamics, believed.answer.rule).lq_loss))
    return losses


def write_events(folder: Path, count: int) -> list[Path]:
    """A tenth are fills, and the rest quotes of a random walk, over 20 days."""
    random, start = np.random.default_rng(0), np.datetime64("2026-03-02", "us")
    times = start + np.sort(random.integers(0, 20 * 86_400 * 10**6, count - count // 10))
    mids, each = 100 + np.cumsum(random.normal(0, 1e-4, len(times))), slice(4, None, 9)
    sides = random.integers(2, size=len(mids[each]))
    fills = {
        "timestamp": times[each],
        "side": np.array(["buy", "sell"])[sides],
        "quantity": random.integers(1, 500, len(sides)),
        "price": mids[each] + 0.01 * (2 * sides - 1),
        "counterparty": random.choice(["venue", *"ABCDEFGHI"], len(sides)),
    }
    quotes = {"timestamp": times, "bid": mids - 0.01, "ask": mids + 0.01}
    paths = [folder / "fills.parquet", folder / "quotes.parquet"]
    for columns, path in zip((fills, quotes), paths, strict=True):
        parquet.write_table(pa.table(columns), path)
    return paths


def timings(folder: Path) -> Iterator[Row]:
    # Files are made in another process: a child's peak memory would include this one's.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as apart:
        for rows in (4_000_000, 40_000_000):
            files = apart.submit(write_events, folder, rows).result()
            options = ["--step", "60s", "--market", "venue", "--out", folder / f"{rows}.parquet"]
            yield {"case": "ingest", "rows": rows, **timed(folder, "ingest", *files, *options)}
            for kind in ("csv", "parquet"):
                log, cache = folder / f"log-{rows}.{kind}", folder / f"cache-{rows}-{kind}"
                timed(folder, "collect", f"collect.episodes={rows // 5000}", "--out", log)
                yield {"case": kind, "rows": rows, **timed(cache, "calibrate", log)}
            short = ["training.transitions=1e5", "evaluation.paths=64", "seeds=2"]
            words = ["train", "cql", f"data.path={log}", *short, "--out", folder / f"run-{rows}"]
            yield {"case": "train", "rows": rows, **timed(cache, *words)}


def hedges(folder: Path) -> Iterator[Row]:
    for signal in (True, False):
        yield {"signal": signal, "losses": calibrated_losses(folder, signal)}


if __name__ == "__main__":
    parser, parts = parser_for(__doc__), {"hedges": hedges, "timings": timings}
    parser.add_argument("part", choices=parts)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report(parts[options.part](Path(scratch)), options.json)
