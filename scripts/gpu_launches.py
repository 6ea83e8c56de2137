"""Kernel launches and memory of `brokerjax train`, compiled for an H100. No GPU is needed.

These are counts, not times. Newton's method is counted at five iterations, with no fallback.
"""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h100
import uncached  # noqa: F401

# isort: split
import jax
import numpy as np

from brokerjax.cli import split_arguments
from brokerjax.compute.programs import Prepared
from brokerjax.config.building import trainable
from brokerjax.config.schema import Config
from brokerjax.errors import InputError
from brokerjax.rollout.randomness import Stream
from brokerjax.runs import scoring
from brokerjax.runs.batches import within_memory
from brokerjax.runs.execution import planned
from brokerjax.runs.hardware import GIGABYTE, USABLE_SHARE, Hardware
from brokerjax.store.configs import load_config
from brokerjax.store.files import to_json
from brokerjax.store.folder import RunPlan
from brokerjax.sweeps.file import read_sweep

NEWTON_ITERATIONS = 5
ALLOCATOR_SHARE = 0.75  # of a card, which is all that JAX will take


def _launches(prepared: Prepared) -> h100.Launches:
    return h100.Launches(prepared.executable.result().as_text(), NEWTON_ITERATIONS)


def _scoring(entries: list[Any], config: Config, hardware: Hardware) -> tuple[int, float]:
    """Launches and gigabytes at the most: every candidate is tested, and then the fixed rules."""
    test = scoring.Trial.of(Stream.TEST, entries[0][0], config, hardware)
    scorers = [
        *(
            scoring.scorer_for(entries, own, config, hardware)
            for own in (Stream.VALIDATION, Stream.TEST)
        ),
        *scoring.rule_scorers(entries[0][0], test, hardware).values(),
    ]
    launches, memory = 0, 0
    for scorer in scorers:
        drawing, playing = scorer.prepare()
        each_round = _launches(drawing).count() + scorer.calls * _launches(playing).count()
        launches += scorer.rounds * each_round
        memory = max(memory, drawing.bytes, playing.bytes)
    return launches, memory / GIGABYTE


def measure(configs: Sequence[Config], cards: int, hlo: Path | None = None) -> dict[str, Any]:
    """The first batch of these configs' runs."""
    usable = USABLE_SHARE * ALLOCATOR_SHARE * h100.MEMORY_BYTES
    limit = configs[0].training.memory_gb or usable / GIGABYTE
    hardware = Hardware(h100.cards(cards), limit * GIGABYTE)

    def on_error(_: RunPlan, error: Exception) -> None:
        raise error

    with tempfile.TemporaryDirectory() as empty:
        plans = [RunPlan(config, Path(empty, str(n))) for n, config in enumerate(configs)]
        _, runs, loop = next(planned(plans, hardware, on_error))
        loop = within_memory(loop, point := runs[0][0], hardware)
    prepared = loop.prepare(point.task, point.log and point.log.log)
    if hlo:
        hlo.write_text(prepared.executable.result().as_text())
    update, schedule = _launches(prepared).count(), loop.schedule
    validation = _launches(prepared).count(validating=True) - update
    policy = jax.tree.map(lambda leaf: np.zeros(leaf.shape[1:], "f4"), prepared.result.best_policy)
    entries = 2 * [(own.judge, policy) for own, _ in runs[: loop.width]]
    scored, scoring_gb = _scoring(entries, point.config, hardware)
    each_batch = schedule.updates * update + schedule.periods * validation + scored
    return {
        "engine": schedule.engine.name,
        "runs_a_batch": loop.width,
        "update": update,
        "validation": validation,
        "scoring": scored,
        "command": -(-len(runs) // loop.width) * each_batch,
        "training_gb": prepared.bytes / GIGABYTE,
        "scoring_gb": scoring_gb,
        "limit_gb": limit,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="[CONFIG] [key=value ...]")
    parser.add_argument("--hlo", type=Path, help="write the training loop's compiled text here")
    parser.add_argument("--cards", type=int, default=1)
    parser.add_argument("--sweep", action="store_true", help="CONFIG is a sweep file")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_intermixed_args()
    source, overrides = split_arguments(options.words)
    try:
        if options.sweep:
            configs = [point.config for point in read_sweep(Path(source), overrides).points]
        else:
            configs = [trainable(load_config(source, overrides))]
        found = measure(configs, options.cards, options.hlo)
    except InputError as error:
        parser.error(str(error))
    if options.json:
        sys.stdout.write(
            to_json({"words": " ".join(options.words), "cards": options.cards, **found})
        )
        return
    print(
        f"{options.cards} × H100, {found['runs_a_batch']} runs a batch, {found['engine']} engine\n"
        f"launches an update:        {found['update']:12,}\n"
        f"launches a validation:     {found['validation']:12,}\n"
        f"launches in scoring:       {found['scoring']:12,}\n"
        f"launches in all:           {found['command']:12,}"
    )
    for part in ("training", "scoring"):
        print(f"{f'memory for {part}:':26} {found[f'{part}_gb']:9.2f} GB a card")


if __name__ == "__main__":
    main()
