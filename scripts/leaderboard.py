"""Every online method on all four games, with the same small search. docs/leaderboard.md has it.

Run it again to carry on. It writes OUT/leaderboard.json.
"""

import argparse
from pathlib import Path
from typing import Any

from brokerjax.compute.process import configure_process

configure_process()

import jax  # noqa: E402
import yaml  # noqa: E402

import brokerjax  # noqa: E402
from brokerjax.config.sources import flatten  # noqa: E402
from brokerjax.evaluation.samples import Sample  # noqa: E402
from brokerjax.reporting.numbers import estimate  # noqa: E402
from brokerjax.rollout.randomness import Stream  # noqa: E402
from brokerjax.runs.assembly import agent_of  # noqa: E402
from brokerjax.runs.hardware import Hardware  # noqa: E402
from brokerjax.runs.judge import judge_of  # noqa: E402
from brokerjax.runs.scoring import score_all  # noqa: E402
from brokerjax.store.configs import read_keys  # noqa: E402
from brokerjax.store.files import to_json  # noqa: E402
from brokerjax.store.folder import RunFolder  # noqa: E402

PLAN = yaml.safe_load((Path(__file__).parents[1] / "train/leaderboard/plan.yaml").read_text())


def untrained_regret(folder: Path) -> float:
    config = RunFolder(folder).config()
    agent, hardware = agent_of(config), Hardware.for_config(config)
    policy = jax.jit(lambda: agent.policy(agent.init(jax.random.key(0))))()
    scores = score_all([(judge_of(config), policy)], Stream.TEST, config, hardware)[0]
    return float(Sample(scores).summary()["regret"])


def entry(game: str, method: str, out: Path) -> dict[str, Any]:
    keys = (
        read_keys(PLAN["methods"][method])
        | flatten(PLAN["set"])
        | flatten(PLAN["games"][game]["set"])
    )
    search = {"set": keys | {"seeds": [PLAN["search"]["seed"]]}, "grid": PLAN["search"]["grid"]}
    out.mkdir(parents=True, exist_ok=True)
    (out / "search.yaml").write_text(yaml.safe_dump(search))
    best = brokerjax.sweep(out / "search.yaml", out=out / "search")[0]
    chosen = {key: best[key] for key in search["grid"]}
    metrics = brokerjax.train(keys, chosen, out=out / "final")
    summary, rival = metrics["summary"], metrics["baselines"][PLAN["games"][game]["baseline"]]
    return {
        "game": game,
        "method": method,
        "regret": {key: summary["regret"][key] for key in ("mean", "ci95")},
        "baseline": rival["regret"],
        "untrained": untrained_regret(out / "final"),
        "diverged": summary["diverged"],
        "chosen": chosen,
        "transitions": max(run["transitions"] for run in metrics["runs"]),
        "seconds": metrics["timing"]["train_seconds"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--games", nargs="+", default=list(PLAN["games"]), choices=PLAN["games"])
    parser.add_argument(
        "--methods", nargs="+", default=list(PLAN["methods"]), choices=PLAN["methods"]
    )
    options, rows = parser.parse_args(), []
    for game in options.games:
        for method in options.methods:
            if method not in PLAN["games"][game].get("without", ()):
                rows.append(row := entry(game, method, options.out / game / method))
                (options.out / "leaderboard.json").write_text(to_json(rows))
                regret = estimate(row["regret"]["mean"], row["regret"]["ci95"])
                print(f"{game}, {method}: regret {regret}, {row['diverged']} diverged", flush=True)


if __name__ == "__main__":
    main()
