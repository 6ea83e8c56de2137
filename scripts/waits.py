"""What a user waits for, from empty caches, in turns with the checkout of another release."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import Row, parser_for, report, timed

_CALLS = """
import json, sys, timeit
import brokerjax, brokerjax.adapters.gymnasium, gymnasium, numpy as np
policy, env = brokerjax.load_policy(sys.argv[1]), gymnasium.make("brokerjax/Broker-v0")
carry, seen = policy.initial_carry(1), np.full((1, len(policy.observation_names)), 0.1, "f4")
action, _ = np.zeros(1, "f4"), env.reset(seed=0)
calls = {"act": lambda: np.asarray(policy.act(carry, seen)[1]), "step": lambda: env.step(action)}
times = {name: timeit.repeat(call, number=400, repeat=11) for name, call in calls.items()}
print(json.dumps({name: np.median(own) / 400 for name, own in times.items()}))
"""


class Flatten:
    """The policy that is audited."""

    observation_names = ("time", "broker_inventory")

    def initial_carry(self, paths: int) -> None:
        return None

    def act(self, carry: None, observation: np.ndarray) -> tuple[None, np.ndarray]:
        return carry, -observation[:, 1] / (1.001 - observation[:, 0])


def _waits(checkout: Path, scratch: Path) -> Iterator[Row]:
    run = scratch / "run"
    commands = {
        "train": ["train", "--out", run],
        "evaluate": ["evaluate", run],
        "audit": ["audit", "waits:Flatten"],
        "diagnose": ["diagnose", run],
        "report, after diagnose": ["report", run],
        "report": ["report", run],
    }
    for name, words in commands.items():
        if name == "report":
            (run / "diagnosis.json").unlink(missing_ok=True)
        yield {"wait": name, **timed(scratch / name, *words, checkout=checkout)}
    printed = subprocess.check_output([sys.executable, "-c", _CALLS, run], cwd=checkout)
    yield from ({"wait": name, "seconds": value} for name, value in json.loads(printed).items())


def waits(other: Path, repeats: int) -> Iterator[Row]:
    checkouts = {"this": Path(__file__).resolve().parents[1], "other": other.resolve()}
    for checkout in checkouts.values():  # as pip does on installing
        subprocess.run(
            [sys.executable, "-m", "compileall", "-q", checkout / "brokerjax"], check=True
        )
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as scratch:
            each = [_waits(path, Path(scratch, name)) for name, path in checkouts.items()]
            for pair in zip(*each, strict=True):
                yield from (row | {"checkout": n} for n, row in zip(checkouts, pair, strict=True))


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("other", type=Path, help="such as `git worktree add DIR eb16278` makes")
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    report(waits(options.other, options.repeats), options.json)
