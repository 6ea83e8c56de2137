"""How often the 95% intervals cover the truth, over many independent sets of test paths.

The truth is the mean over all the other sets, whose own error is a tenth of one set's.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import uncached  # noqa: F401

# isort: split
import numpy as np

import brokerjax
from brokerjax.evaluation.samples import Sample
from brokerjax.rollout.randomness import Stream
from brokerjax.runs.games import prepared
from brokerjax.runs.hardware import Hardware
from brokerjax.runs.judge import judge_of
from brokerjax.runs.judging import judging_config
from brokerjax.runs.saved import saved_policies
from brokerjax.runs.scoring import score_all
from brokerjax.store.folder import RunFolder

CASES = {"controller": ("agent.name=hedge", "seeds=1"), "learner": ("seeds=1",)}
LEAST_COVERAGE, WIDEST_SHARE = 0.9, 0.2


def coverage(tests: list[dict[str, Any]], name: str) -> float:
    means, (low, high) = [t[name] for t in tests], np.transpose([t["ci95"][name] for t in tests])
    truth = (np.sum(means) - means) / (len(tests) - 1)
    return float(np.mean((low <= truth) & (truth <= high)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("--sets", type=int, default=100)
    options, is_met = parser.parse_args(), True

    for case, changes in CASES.items():
        with tempfile.TemporaryDirectory() as out:
            brokerjax.train(None, *changes, *options.overrides, out=out)
            folder, tests = RunFolder(Path(out)), []
            game = folder.config().game
            (policy,) = saved_policies(folder, game).values()
            for seed in range(options.sets):
                config = judging_config(folder, {"evaluation.seed": seed})
                (scores,) = score_all(
                    [(judge_of(config), policy)], Stream.TEST, config, Hardware.for_config(config)
                )
                tests.append(Sample(scores, prepared(game).value).summary())
        covered = {name: coverage(tests, name) for name in ("lq_loss", "payoff")}
        shares = [np.ptp(test["ci95"]["lq_loss"]) / 2 / test["lq_loss"] for test in tests]
        loss = np.mean([test["lq_loss"] for test in tests])
        print(
            f"{case}: LQ loss {loss:.6f}; covered {covered['lq_loss']:.0%}, and payoff "
            f"{covered['payoff']:.0%}; half-width {np.median(shares):.1%} of the loss, at most "
            f"{max(shares):.1%}",
            flush=True,
        )
        is_met &= min(covered.values()) >= LEAST_COVERAGE
        is_met &= case != "controller" or np.median(shares) < WIDEST_SHARE
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
