"""Choose the learning rate and exploration of each variant in a sweep file, on one small grid.

The choice is by validation payoff, on a seed and paths that no result uses. It is printed, to be
written into the file.
"""

import argparse
from pathlib import Path

from brokerjax.compute.process import configure_process

configure_process()

import yaml  # noqa: E402

import brokerjax  # noqa: E402

GRID = {"agent.learning_rate": [5e-4, 1.6e-3, 5e-3], "agent.exploration": [0.6, 1.8]}
APART = {
    "seeds": [100],
    "training.validations": 1,
    "evaluation": {"seed": 1, "paths": 64, "selection_paths": 1024, "validation_paths": 8},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    search = options.out / "search.yaml"
    search.write_text(yaml.safe_dump(yaml.safe_load(options.file.read_text()) | {"grid": GRID}))
    rows = brokerjax.sweep(search, APART, out=options.out / "search")
    best = {row["label"]: {key: row[key] for key in GRID} for row in reversed(rows)}
    print(yaml.safe_dump(best, default_flow_style=None))


if __name__ == "__main__":
    main()
