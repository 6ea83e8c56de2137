"""PPO's speed beside rejax, Stable-Baselines3 and the hardware's limit, and what a user waits for.

The three PPOs do equal work: 16 paths × 5,000 steps an update, separate 64×64 tanh networks,
4 epochs, minibatches of 2,000. benchmark_gpu.py has the wider cases that suit a GPU.
"""

import argparse
from pathlib import Path

import uncached  # noqa: F401

# isort: split
import peers
import waits
import workloads

from brokerjax.config.loading import load_config
from brokerjax.runs.hardware import Hardware
from brokerjax.store.files import to_json

ONE, FIVE = "brokerjax, 1 seed", "brokerjax, 5 seeds"
RATIOS = [
    (ONE, "rejax, 1 seed"),
    (FIVE, "rejax, 5 seeds"),
    (FIVE, "rejax, 5 seeds sharded as ours are"),
    *((ours, other) for other in ("Stable-Baselines3", "matrix products") for ours in (ONE, FIVE)),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--json", type=Path, help="also write the results here")
    options, config = parser.parse_args(), load_config()
    hardware = Hardware.for_config(config)

    entrants = {
        "simulator": workloads.simulator(config, 2048),
        "matrix products": workloads.matrix_products(config),
        ONE: workloads.ppo(config, 1),
        FIVE: workloads.ppo(config, 5),
    }
    if not options.no_peers:
        entrants |= {
            "rejax, 1 seed": workloads.peer(config, peers.rejax_ppo),
            "rejax, 5 seeds": workloads.peer(config, peers.rejax_ppo, 5),
            RATIOS[2][1]: workloads.peer(config, peers.rejax_ppo, 5, sharded=True),
            "Stable-Baselines3": workloads.peer(config, peers.stable_baselines_ppo),
        }
    print(f"{hardware.description}; median [least, most] of {options.repeats} repeats")
    rows = workloads.race(entrants, options.repeats)
    ratios = {f"{a} / {b}": rows[a]["rate"] / rows[b]["rate"] for a, b in RATIOS if b in rows}
    for name, ratio in ratios.items():
        print(f"{name:58} {ratio:.2f}")
    results = {"rows": rows, "ratios": ratios, "waits": waits.measure(options.repeats)}
    if options.json:
        options.json.write_text(to_json({"environment": hardware.environment(), **results}))


if __name__ == "__main__":
    main()
