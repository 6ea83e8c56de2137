"""The values, errors and waits of numerical answers, each by the command from empty caches."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from brokerjax.games.portfolio import Portfolio
from brokerjax.store.files import to_json

TEN_ASSETS = [
    f"game.{key}={json.dumps((own * 4)[:10])}" for key, own in Portfolio() if isinstance(own, tuple)
]
GRID, BRACKET, BRIEF = "evaluation.answer=grid", "evaluation.answer=bracket", "game.steps=100"
EXECUTION = ["execution", "game.half_spread=0.02"]
CASES = {
    "trading a signal at a spread": ["game.name=curves:Band"],
    "the same, by a bracket": ["game.name=curves:Band", BRACKET],
    "`option_hedging`": ["option-hedging"],
    "`execution`, spread 0.02, 100 steps": [*EXECUTION, BRIEF],
    "the same, by a grid": [*EXECUTION, BRIEF, GRID],
    "`broker`, spread 0.05, 100 steps": ["game.half_spread=0.05", BRIEF],
    "`broker`, spread 0.05, 500 steps": ["game.half_spread=0.05", "game.steps=500"],
    "`broker`, limit 40, 100 steps": ["game.action_limit=40", BRIEF, BRACKET],
    "ten assets, spread 0.03, 100 steps": [
        "portfolio",
        "game.half_spread=0.03",
        BRIEF,
        *TEN_ASSETS,
    ],
}


def _run(words: list[str], cache: str) -> Any:
    tests = str(Path(__file__).parents[1] / "tests")
    env = os.environ | {"XDG_CACHE_HOME": cache, "XDG_STATE_HOME": cache, "PYTHONPATH": tests}
    line = [sys.executable, "-m", "brokerjax", *words, "--json"]
    return json.loads(subprocess.run(line, env=env, stdout=subprocess.PIPE, check=False).stdout)


def measure(case: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as cache:
        began = time.perf_counter()
        found = _run(["solve", *CASES[case]], cache)
        seconds = time.perf_counter() - began
    figures = {key: found[key] for key in ("answer", "value", "value_error", "baseline_regret")}
    return {"case": case, **figures, "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a part of the name of the cases to run")
    only = parser.parse_args().only
    sys.stdout.write(to_json([measure(case) for case in CASES if only in case]))


if __name__ == "__main__":
    main()
