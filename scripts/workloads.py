"""What the benchmarks time, through the product's own compiled programs, and how they time it."""

import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import peers

from brokerjax.compute.programs import Program, program
from brokerjax.compute.sharding import Spread
from brokerjax.config.schema import Config
from brokerjax.evaluation.paths import Paths, score_paths
from brokerjax.pytrees import as_float32
from brokerjax.runs.assembly import task_of
from brokerjax.runs.batches import loop_for, usual_engine
from brokerjax.runs.games import prepared
from brokerjax.runs.hardware import Hardware
from brokerjax.store.configs import load_config

FLOP_A_TRANSITION = 236_000
Run = Callable[[], Any]


class Workload(NamedTuple):
    transitions: int
    prepare: Callable[[], Run]


def _timed_call(compiled: Program, *arguments: Any) -> Run:
    compiled.prepare(*arguments).executable.result()
    return lambda: compiled(*arguments)


def _payoffs(paths: Paths, seed: jax.Array, problem: Any, policy: Any) -> jax.Array:
    return score_paths(problem, policy, paths._replace(key=jax.random.key(seed)))["payoff"]


def simulator(config: Config, paths: int, unroll: int = 1) -> Workload:
    """Episodes under the reference policy, drawing the shocks and summing the payoff."""
    hardware, game = Hardware.for_config(config), prepared(config.game)
    spread = Spread.over(hardware.devices, paths)
    own = Paths(None, paths // spread.mesh.size, hardware.path_block(game.dynamics), unroll)

    def prepare() -> Run:
        entry = spread.share(as_float32((game.problem, game.rules["reference"])))
        seeds = spread.place(list(np.arange(spread.mesh.size, dtype=np.uint32)))
        return _timed_call(program(_payoffs, own, spread=spread), seeds, *entry)

    return Workload(own.total * spread.mesh.size * config.game.steps, prepare)


def _products(count: int, rows: jax.Array, weights: jax.Array) -> jax.Array:
    dot = partial(jax.lax.dot, precision="highest")
    # Two a turn, so that neither's result has to be copied.
    return jax.lax.fori_loop(0, count // 2, lambda _, x: dot(dot(x, weights), weights), rows)


def matrix_products(config: Config) -> Workload:
    """The limit: an update's arithmetic as nothing but 2,000 × 64 × 64 products on every device."""
    devices, width = Hardware.for_config(config).devices, peers.HIDDEN[0]
    spread, transitions = Spread.over(devices, len(devices)), peers.PATHS * config.game.steps
    count = round(transitions * FLOP_A_TRANSITION / (2 * peers.MINIBATCH * width**2))
    rows = spread.place([np.ones((peers.MINIBATCH, width), "f4")] * spread.mesh.size)
    call = (program(_products, count, spread=spread), rows, np.eye(width, dtype="f4"))
    return Workload(transitions * spread.mesh.size, partial(_timed_call, *call))


def ppo(config: Config, seeds: int, paths: int = peers.PATHS, **training: Any) -> Workload:
    """One update of the training loop, at the peers' work. More paths widen its minibatches."""
    agent = {
        "paths": paths,
        "epochs": peers.EPOCHS,
        "minibatches": peers.PATHS * config.game.steps // peers.MINIBATCH,
        "network": {"hidden": peers.HIDDEN, "activation": "tanh", "midprice": False},
    }
    changes = {"agent": agent, "training": training | {"transitions": 10**9}}
    own = load_config("paper-ffnn", [changes | {"game.steps": config.game.steps}])

    def prepare() -> Run:
        hardware = Hardware.for_config(config)
        loop, task = (
            loop_for(own, seeds, usual_engine(own, seeds, hardware), hardware),
            task_of(own),
        )
        tasks = loop.spread.place([task._replace(seed=np.uint32(seed)) for seed in range(seeds)])
        return _timed_call(loop.advance, tasks, loop.start(tasks, None), *np.int32([0, 1]), None)

    return Workload(seeds * paths * config.game.steps, prepare)


def peer(config: Config, library: Callable[..., Run], seeds: int = 1) -> Workload:
    prepare = partial(library, prepared(config.game).dynamics, seeds)
    return Workload(seeds * peers.PATHS * config.game.steps, prepare)


def race(workloads: Mapping[str, Workload], repeats: int) -> dict[str, dict[str, Any]]:
    """Transitions a second. The workloads take turns, so a slow spell falls on all alike."""
    runs, results = {}, {}
    for name, workload in workloads.items():
        began = time.perf_counter()
        runs[name] = workload.prepare()
        results[name] = {"compile_seconds": time.perf_counter() - began, "rates": []}
        jax.block_until_ready(runs[name]())
    for _ in range(repeats):
        for name, run in runs.items():
            began = time.perf_counter()
            jax.block_until_ready(run())
            seconds = time.perf_counter() - began
            results[name]["rates"].append(workloads[name].transitions / seconds)
    for name, result in results.items():
        rates = result["rates"]
        result["rate"] = statistics.median(rates)
        print(
            f"{name:44} {result['rate']:14,.0f}/s [{min(rates):,.0f}, {max(rates):,.0f}], "
            f"compile {result['compile_seconds']:.1f} s",
            flush=True,
        )
    return results
