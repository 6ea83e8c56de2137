"""How the portfolio game's time and memory grow with its assets: two seeds, from empty caches."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from robustness import with_assets

from brokerjax.config.loading import load_config

SHORT = (
    "seeds=2",
    "training.transitions=1e6",
    "evaluation.paths=256",
    "evaluation.selection_paths=256",
)


def main() -> None:
    game = load_config("portfolio").game.model_dump(mode="json")
    for count in (3, 10, 30):
        lists = [f"game.{key}={value}" for key, value in with_assets(game, count).items()]
        with tempfile.TemporaryDirectory() as folder:
            line = [sys.executable, "-m", "brokerjax", "train", "portfolio", *SHORT, *lists]
            began, quiet = time.perf_counter(), {"stdout": subprocess.DEVNULL}
            process = subprocess.Popen(
                [*line, "--out", f"{folder}/run"],
                env=os.environ | {"XDG_CACHE_HOME": folder},
                **quiet,
            )
            peak, seconds = (
                os.wait4(process.pid, 0)[2].ru_maxrss / 2**20,
                time.perf_counter() - began,
            )
            rate = json.loads(Path(folder, "run/metrics.json").read_bytes())["timing"][
                "transitions_per_second"
            ]
        print(
            f"{count} assets: {seconds:.0f} s, {rate:,.0f} transitions/s, {peak:.1f} GB", flush=True
        )


if __name__ == "__main__":
    main()
