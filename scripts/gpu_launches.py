"""Kernel launches and memory of `brokerjax train`, compiled for an H100. No GPU is needed.

These are counts, not times. Newton's method is counted at five iterations, with no fallback.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h100
import uncached  # noqa: F401

# isort: split
import jax
import numpy as np

from brokerjax.cli import split_arguments
from brokerjax.config.loading import load_config, trainable
from brokerjax.config.schema import Config
from brokerjax.errors import InputError
from brokerjax.logs.loading import load_log
from brokerjax.programs import Prepared
from brokerjax.pytrees import as_float32
from brokerjax.rollout.randomness import Stream
from brokerjax.runs import scoring
from brokerjax.runs.assembly import schedule_of, task_of
from brokerjax.runs.batches import plan
from brokerjax.runs.hardware import GIGABYTE, USABLE_SHARE, Hardware
from brokerjax.store.files import to_json
from brokerjax.store.folder import RunPlan
from brokerjax.sweeps.file import read_sweep
from brokerjax.training.batch import batch_loop
from brokerjax.training.sharding import as_placed, as_shared

NEWTON_ITERATIONS = 5


def _inspect(prepared: Prepared) -> tuple[h100.Launches, float, str]:
    """Its launches, the gigabytes that it takes on each card, and its text."""
    compiled = prepared.executable.result()
    text, sizes = compiled.as_text(), compiled.memory_analysis()
    held = sizes.temp_size_in_bytes + sizes.argument_size_in_bytes + sizes.output_size_in_bytes
    return h100.Launches(text, NEWTON_ITERATIONS), held / GIGABYTE, text


def _scoring(entry: Any, runs: int, config: Config, hardware: Hardware) -> dict[str, Any]:
    """At the most: two candidates a run are compared and tested, and then the fixed rules."""
    rules = scoring.paths_only(config)
    stages = [
        (entry, 2 * runs, Stream.VALIDATION, config),
        (entry, 2 * runs, Stream.TEST, config),
        *(
            (next(iter(own.values())), len(own), Stream.TEST, rules)
            for own in scoring.rules_by_shape(config.game)
        ),
    ]
    launches, memory = 0, []
    for example, count, stream, own in stages:
        scorer = scoring.Scorer.of(count, stream, own, hardware)
        counted, gigabytes, _ = _inspect(scorer.prepare(example))
        launches += -(-count // scorer.at_once) * counted.count()
        each = -(-scorer.at_once // len(hardware.devices))
        planned = hardware.scoring_bytes(own, scorer.paths.total, each, bool(scorer.paths.plain))
        memory.append((gigabytes, planned / GIGABYTE))
    tightest = max(memory, key=lambda pair: pair[0] / pair[1])
    return {"scoring": launches, "scoring_gb": tightest[0], "planned_scoring_gb": tightest[1]}


def measure(configs: Sequence[Config], cards: int, hlo: Path | None = None) -> dict[str, Any]:
    """The first batch of these configs' runs."""
    config = configs[0]
    limit = config.training.memory_gb or USABLE_SHARE * h100.MEMORY_BYTES / GIGABYTE
    hardware = Hardware(h100.cards(cards), limit * GIGABYTE)
    (group, *_) = plan([RunPlan(each, Path()) for each in configs], hardware)
    runs, task, loaded = len(group.batches[0]), task_of(config), load_log(config)
    mesh, engine = hardware.training_mesh(config, runs), hardware.engine(config, runs)
    schedule, runs_each = schedule_of(config, hardware, engine), -(-runs // mesh.size)
    tasks = as_placed(mesh, task, copies=runs)
    log = None if loaded is None else as_shared(mesh, loaded.log)
    counted, gigabytes, text = _inspect(batch_loop(schedule, mesh).prepare(tasks, log))
    if hlo:
        hlo.write_text(text)
    update = counted.count()
    validation = counted.count(validating=True) - update
    policy = jax.eval_shape(lambda: task.agent.policy(task.agent.init(jax.random.key(0))))
    entry = (config.game, as_float32(jax.tree.map(lambda leaf: np.zeros(leaf.shape), policy)))
    scored = _scoring(entry, runs, config, hardware)
    each_batch = schedule.updates * update + schedule.periods * validation + scored["scoring"]
    return {
        "engine": engine,
        "runs_a_batch": runs,
        "update": update,
        "validation": validation,
        **scored,
        "command": len(group.batches) * each_batch,
        "training_gb": gigabytes,
        "planned_training_gb": runs_each * hardware.run_bytes(config, engine) / GIGABYTE,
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
        used, planned = found[f"{part}_gb"], found[f"planned_{part}_gb"]
        print(f"{f'memory for {part}:':26} {used:9.2f} GB a card, {planned:.2f} planned")


if __name__ == "__main__":
    main()
