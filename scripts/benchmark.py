"""PPO's speed beside rejax, Stable-Baselines3 and the hardware's limit.

The three PPOs do equal work: 16 paths × 5,000 steps an update, separate 64×64 tanh networks,
4 epochs, minibatches of 2,000. benchmark_gpu.py has the wider cases that suit a GPU.
"""

import uncached  # noqa: F401

# isort: split
import peers
import workloads
from timing import parser_for, report

from brokerjax.runs.hardware import Hardware
from brokerjax.store.configs import load_config

SEEDS = (1, 4, 5)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--no-peers", action="store_true")
    options, config = parser.parse_args(), load_config()
    entrants = {
        "simulator": workloads.simulator(config, 2048),
        "matrix products": workloads.matrix_products(config),
        **{f"brokerjax {seeds}": workloads.ppo(config, seeds) for seeds in SEEDS},
    }
    if not options.no_peers:
        for seeds in SEEDS:
            entrants[f"rejax {seeds}"] = workloads.peer(config, peers.rejax_ppo, seeds)
        entrants["Stable-Baselines3"] = workloads.peer(config, peers.stable_baselines_ppo)
    environment = Hardware.for_config(config).environment()
    rows = workloads.race(entrants, options.repeats)
    report(({"name": n, **row, **environment} for n, row in rows.items()), options.json)


if __name__ == "__main__":
    main()
