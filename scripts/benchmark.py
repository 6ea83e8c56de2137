"""Transitions a second for the simulator and for PPO, beside rejax and Stable-Baselines3.

The three PPOs do equal work: 16 paths × 5,000 steps an update, separate 64×64 tanh networks,
4 epochs, minibatches of 2,000. On a GPU, rows with more paths and seeds are added.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from brokerjax.runs.process import configure_process

configure_process()
os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"  # compile times are to be real ones

import jax  # noqa: E402
import numpy as np  # noqa: E402
import peers  # noqa: E402

from brokerjax.evaluation.paths import Paths, score_paths  # noqa: E402
from brokerjax.pytrees import as_float32  # noqa: E402
from brokerjax.runs.assembly import market_of, reference_policy, schedule_of, task_of  # noqa: E402
from brokerjax.runs.files import to_json  # noqa: E402
from brokerjax.runs.hardware import Hardware  # noqa: E402
from brokerjax.runs.loading import load_config  # noqa: E402
from brokerjax.training.loop import advance, start  # noqa: E402
from brokerjax.training.sharding import mesh_for, over_runs, place  # noqa: E402

CONFIG = load_config()
STEPS = CONFIG.game.steps
HARDWARE = Hardware.for_config(CONFIG)
FLOP_A_TRANSITION = 236_000
Prepared = tuple[float, Callable[[], Any]]


def simulator(paths: int) -> Prepared:
    """Episodes under the reference policy, drawing the shocks and summing the payoff."""
    mesh, block = mesh_for(HARDWARE.devices, paths), HARDWARE.path_block(STEPS)
    entry = as_float32((market_of(CONFIG.game), reference_policy(CONFIG.game)))
    inputs = place(mesh, [(*entry, np.uint32(seed)) for seed in range(mesh.size)])

    def payoffs(market: Any, policy: Any, seed: jax.Array) -> jax.Array:
        share = Paths(jax.random.key(seed), -(-paths // mesh.size), block)
        return score_paths(market, policy, share)["payoff"]

    began = time.perf_counter()
    compiled = over_runs(payoffs, mesh, per_run=3).lower(*inputs).compile()
    return time.perf_counter() - began, lambda: jax.block_until_ready(compiled(*inputs))


def brokerjax_ppo(seeds: int, paths: int) -> Prepared:
    """One update of the product's own loop."""
    agent = {
        "paths": paths,
        "epochs": peers.EPOCHS,
        "minibatches": peers.PATHS * STEPS // peers.MINIBATCH,
        "network": {"hidden": peers.HIDDEN, "activation": "tanh", "midprice": False},
    }
    config = load_config("paper-ffnn", [{"agent": agent, "training.transitions": 10**10}])
    schedule, mesh = schedule_of(config, HARDWARE), mesh_for(HARDWARE.devices, seeds)
    tasks = place(mesh, [task_of(config)._replace(seed=np.uint32(s)) for s in range(seeds)])
    began = time.perf_counter()
    state = over_runs(partial(start, schedule), mesh, per_run=1)(tasks)
    loop = over_runs(partial(advance, schedule), mesh, per_run=2, shared=2)
    compiled = loop.lower(tasks, state, 0, 1).compile()
    return time.perf_counter() - began, lambda: jax.block_until_ready(compiled(tasks, state, 0, 1))


def matrix_products() -> Prepared:
    """The ceiling: an update's arithmetic as nothing but 2,000 × 64 × 64 products."""
    width = peers.HIDDEN[0]
    count = round(peers.PATHS * STEPS * FLOP_A_TRANSITION / (2 * peers.MINIBATCH * width**2))
    inputs = jax.device_put((np.ones((peers.MINIBATCH, width), "f4"), np.eye(width, dtype="f4")))

    def products(rows: jax.Array, weights: jax.Array) -> jax.Array:
        return jax.lax.fori_loop(
            0, count, lambda _, x: jax.lax.dot(x, weights, precision="highest"), rows
        )

    began = time.perf_counter()
    compiled = jax.jit(products).lower(*inputs).compile()
    return time.perf_counter() - began, lambda: jax.block_until_ready(compiled(*inputs))


def contenders(with_peers: bool) -> list[tuple[str, int, int, Callable[[], Prepared]]]:
    game, paths = market_of(CONFIG.game).game, peers.PATHS
    sizes = [(1, paths), (5, paths)] + ([] if HARDWARE.is_cpu else [(256, paths), (16, 1024)])
    simulated = 2048 if HARDWARE.is_cpu else 65_536
    rows = [("simulator", 1, simulated, partial(simulator, simulated))]
    rows.append(("matrix products", 1, paths, matrix_products))
    for seeds, width in sizes:
        rows.append(("brokerjax", seeds, width, partial(brokerjax_ppo, seeds, width)))
        if with_peers and width == paths:
            rows.append(("rejax", seeds, paths, partial(peers.rejax_ppo, game, seeds)))
    if with_peers:
        rows.append(("stable-baselines3", 1, paths, partial(peers.stable_baselines_ppo, game)))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--json", type=Path, help="also write the results here")
    options = parser.parse_args()

    results = []
    print(f"{HARDWARE.description}; median [slowest, fastest] of {options.repeats} repeats")
    for name, seeds, paths, prepare in contenders(not options.no_peers):
        compile_seconds, run = prepare()
        run()  # warm up
        rates = []
        for _ in range(options.repeats):
            began = time.perf_counter()
            run()
            rates.append(seeds * paths * STEPS / (time.perf_counter() - began))
        rate = statistics.median(rates)
        print(
            f"{name:18} {seeds:3} seeds {paths:6} paths {rate:14,.0f}/s "
            f"[{min(rates):,.0f}, {max(rates):,.0f}], compile {compile_seconds:.1f} s",
            flush=True,
        )
        sizes = {"name": name, "seeds": seeds, "paths": paths}
        results.append(sizes | {"rates": rates, "compile_seconds": compile_seconds})
    if options.json:
        options.json.write_text(to_json({"environment": HARDWARE.environment(), "rows": results}))


if __name__ == "__main__":
    main()
