"""What the benchmarks time, through the product's own compiled programs, and how they time it."""

import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import peers

from brokerjax.config.loading import load_config
from brokerjax.config.schema import Config
from brokerjax.evaluation.paths import Paths, score_paths
from brokerjax.evaluation.rules import reference_policy
from brokerjax.exact.solution import problem_of
from brokerjax.programs import Program
from brokerjax.pytrees import as_float32
from brokerjax.runs.assembly import schedule_of, task_of
from brokerjax.runs.hardware import Hardware
from brokerjax.training.batch import batch_loop
from brokerjax.training.sharding import mesh_for, over_runs, place

FLOP_A_TRANSITION = 236_000
Run = Callable[[], Any]


class Workload(NamedTuple):
    transitions: int
    prepare: Callable[[], Run]


def _timed_call(program: Program, *arguments: Any) -> Run:
    program.prepare(*arguments).executable.result()
    return lambda: program(*arguments)


def simulator(config: Config, paths: int, unroll: int = 1) -> Workload:
    """Episodes under the reference policy, drawing the shocks and summing the payoff."""
    hardware, steps = Hardware.for_config(config), config.game.steps
    mesh = mesh_for(hardware.devices, paths)
    each, block = paths // mesh.size, hardware.path_block(config.game)

    def payoffs(problem: Any, policy: Any, seed: jax.Array) -> jax.Array:
        own = Paths(jax.random.key(seed), each, block, unroll=unroll)
        return score_paths(problem, policy, own)["payoff"]

    def prepare() -> Run:
        entry = as_float32((problem_of(config.game), reference_policy(config.game)))
        inputs = place(mesh, [(*entry, np.uint32(seed)) for seed in range(mesh.size)])
        program = Program(over_runs(payoffs, mesh, per_run=3), "simulator")
        return _timed_call(program, *inputs)

    return Workload(each * mesh.size * steps, prepare)


def matrix_products(config: Config) -> Workload:
    """The limit: an update's arithmetic as nothing but 2,000 × 64 × 64 products on every device."""
    devices, width = Hardware.for_config(config).devices, peers.HIDDEN[0]
    mesh, transitions = mesh_for(devices, len(devices)), peers.PATHS * config.game.steps
    count = round(transitions * FLOP_A_TRANSITION / (2 * peers.MINIBATCH * width**2))

    def products(rows: jax.Array, weights: jax.Array) -> jax.Array:
        dot = partial(jax.lax.dot, precision="highest")
        # Two a turn, so that neither's result has to be copied.
        return jax.lax.fori_loop(0, count // 2, lambda _, x: dot(dot(x, weights), weights), rows)

    pair = (np.ones((peers.MINIBATCH, width), "f4"), np.eye(width, dtype="f4"))
    program = Program(over_runs(products, mesh, per_run=2), "products")
    inputs = place(mesh, [pair] * mesh.size)
    return Workload(transitions * mesh.size, partial(_timed_call, program, *inputs))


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
        mesh, task = hardware.training_mesh(own, seeds), task_of(own)
        loop = batch_loop(schedule_of(own, hardware, hardware.engine(own, seeds)), mesh)
        tasks = place(mesh, [task._replace(seed=np.uint32(seed)) for seed in range(seeds)])
        loop.prepare(tasks, None).executable.result()
        return partial(loop.advance, tasks, loop.start(tasks, None), 0, 1, None)

    return Workload(seeds * paths * config.game.steps, prepare)


def peer(config: Config, library: Callable[..., Run], seeds: int = 1) -> Workload:
    prepare = partial(library, problem_of(config.game).dynamics, seeds)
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
