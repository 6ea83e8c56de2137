"""Every GPU figure, after checking the device against the CPU's float64, within eight minutes.

What fails or no longer fits in the time is recorded as such, and the rest goes on. The exit status
is 1 unless everything was measured and agreed.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import uncached  # noqa: F401

# isort: split
import agreement
import peers
import workloads
from timing import COMMAND, with_caches

from brokerjax.config.schema import Config
from brokerjax.runs.hardware import Hardware
from brokerjax.store.configs import load_config
from brokerjax.store.files import to_json
from brokerjax.store.folder import RunFolder

LAST_START_SECONDS = 390  # leaves the last figure a minute and a half
TRAINING_SECONDS = 80
ENGINES = ("parallel", "sequential")
Figure = tuple[str, Callable[[], dict[str, Any]]]


class Sizes(NamedTuple):
    simulated_paths: int = 65_536
    seeds: int = 256
    wide_paths: int = 256
    wide_seeds: int = 16
    unrolls: tuple[int, ...] = (1, 8)
    crossover_seeds: tuple[int, ...] = (16, 64)
    overrides: tuple[str, ...] = ()


_SHORT = ("game.steps=125", "training.transitions=1000", "agent.network.hidden=[4,4]")
_FEW_PATHS = ("evaluation.paths=16", "evaluation.selection_paths=16")
REHEARSAL = Sizes(64, 2, 32, 2, (2,), (), _SHORT + _FEW_PATHS)


def _checks(config: Config) -> Iterator[Figure]:
    def check(kind: str, gap: Callable[[], float]) -> dict[str, Any]:
        found, tolerance = gap(), agreement.TOLERANCES[kind]
        return {"gap": found, "tolerance": tolerance, "agrees": found <= tolerance}

    episodes = partial(agreement.episodes, config)
    for name, kind, gap in [
        ("networks", "networks", partial(agreement.networks, config)),
        ("the reference's episodes", "episodes", partial(episodes, learner=False)),
        ("an actor's episodes", "episodes", partial(episodes, learner=True)),
        ("parallel episodes", "episodes", partial(episodes, learner=True, engine="parallel")),
    ]:
        yield f"agreement, {name}", partial(check, kind, gap)


def _training(folder: Path, *overrides: str) -> dict[str, Any]:
    line, began = [*COMMAND, "train", *overrides, "--out", folder / "run"], time.perf_counter()
    options: Any = {"env": with_caches(folder), "timeout": TRAINING_SECONDS, "text": True}
    if (ended := subprocess.run(line, capture_output=True, check=False, **options)).returncode:
        raise RuntimeError(ended.stderr)
    seconds, metrics = time.perf_counter() - began, RunFolder(folder / "run").metrics()
    worst = max(run["test"]["lq_loss"] for run in metrics["runs"])
    return {"seconds": seconds, **metrics["timing"], "worst_lq_loss": worst}


def _speeds(config: Config, sizes: Sizes, with_rejax: bool) -> Iterator[Figure]:
    def default(*changes: str) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as cache:
            words = (*sizes.overrides, f"seeds={sizes.seeds}", *changes)
            return _training(Path(cache), *words)

    def rate(name: str, make: Callable[..., Any], *arguments: Any, **options: Any) -> Figure:
        return name, lambda: workloads.race({name: make(config, *arguments, **options)}, 3)[name]

    # These come first because this process keeps the memory that it has used.
    for engine in ENGINES:
        yield f"default, {engine}", partial(default, f"training.engine={engine}")
    for engine in ENGINES:
        yield rate(f"sweep, {engine}", workloads.ppo, sizes.seeds, engine=engine)
    if with_rejax:
        yield rate("sweep, rejax", workloads.peer, peers.rejax_ppo, sizes.seeds)
    yield rate("wide sweep", workloads.ppo, sizes.wide_seeds, sizes.wide_paths)
    for n in sizes.unrolls:
        yield rate(f"simulator, unroll {n}", workloads.simulator, sizes.simulated_paths, n)
    # Where the engines cross is where `auto` should switch.
    for seeds, engine in product(sizes.crossover_seeds, ENGINES):
        yield rate(f"{seeds} seeds, {engine}", workloads.ppo, seeds, engine=engine)


def _ratios(figures: dict[str, Any]) -> dict[str, float]:
    rates = {name: found["rate"] for name, found in figures.items() if "rate" in found}
    pairs = [ENGINES, *((engine, "rejax") for engine in ENGINES)]
    return {
        f"{a} / {b}": rates[f"sweep, {a}"] / rates[f"sweep, {b}"]
        for a, b in pairs
        if {f"sweep, {a}", f"sweep, {b}"} <= rates.keys()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, required=True, help="rewritten after every figure")
    parser.add_argument("--rehearse", action="store_true", help="tiny sizes, on any device")
    options, began = parser.parse_args(), time.perf_counter()
    sizes = REHEARSAL if options.rehearse else Sizes()
    config = load_config(None, sizes.overrides)
    hardware, with_rejax = Hardware.for_config(config), find_spec("rejax") is not None
    if hardware.is_cpu and not options.rehearse:
        parser.error("JAX finds no GPU. --rehearse tries the script without one.")
    if not with_rejax:
        print("rejax is not installed, so it is left out. It is in the `benchmark` extra.")

    figures: dict[str, Any] = {}
    for name, measure in (*_checks(config), *_speeds(config, sizes, with_rejax)):
        try:
            if time.perf_counter() - began > LAST_START_SECONDS:
                raise TimeoutError("no time was left")
            figures[name] = measure()
        except Exception as error:  # one that fails must not cost the other figures
            figures[name] = {"error": f"{type(error).__name__}: {error}"}
        if "rate" not in figures[name]:
            print(f"{name:44} {figures[name]}", flush=True)
        header = {"environment": hardware.environment(), "rehearsal": options.rehearse}
        results = {"sizes": sizes._asdict(), "figures": figures, "ratios": _ratios(figures)}
        options.json.write_text(to_json(header | results))
    print(f"{_ratios(figures)}\n{hardware.description}, {time.perf_counter() - began:.0f} s")
    sys.exit(any("error" in found or found.get("agrees") is False for found in figures.values()))


if __name__ == "__main__":
    main()
