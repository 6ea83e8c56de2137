"""Every online method on all four games, with the same small search. docs/leaderboard.md has it.

Run it again to carry on. It writes OUT/leaderboard.json and prints the tables.
"""

import argparse
from pathlib import Path
from typing import Any

from brokerjax.runs.process import configure_process

configure_process()

import jax  # noqa: E402
import yaml  # noqa: E402

import brokerjax  # noqa: E402
from brokerjax.config.loading import flatten, read_source  # noqa: E402
from brokerjax.evaluation.measures import Sample  # noqa: E402
from brokerjax.reporting.markup import markdown  # noqa: E402
from brokerjax.reporting.numbers import estimate  # noqa: E402
from brokerjax.reporting.tables import Table  # noqa: E402
from brokerjax.rollout.randomness import Stream  # noqa: E402
from brokerjax.runs.assembly import agent_of  # noqa: E402
from brokerjax.runs.hardware import Hardware  # noqa: E402
from brokerjax.runs.scoring import score_all  # noqa: E402
from brokerjax.store.files import to_json  # noqa: E402
from brokerjax.store.folder import RunFolder  # noqa: E402

PLAN = yaml.safe_load((Path(__file__).parents[1] / "train/leaderboard/plan.yaml").read_text())


def untrained_regret(folder: Path) -> float:
    config = RunFolder(folder).config()
    agent, hardware = agent_of(config), Hardware.for_config(config)
    policy = jax.jit(lambda: agent.policy(agent.init(jax.random.key(0))))()
    scores = score_all([(config.game, policy)] * 4, Stream.TEST, config, hardware)[0]
    return float(Sample(scores).summary()["regret"])


def entry(game: str, method: str, out: Path) -> dict[str, Any]:
    keys = (
        read_source(PLAN["methods"][method])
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
        "regret": summary["regret"],
        "baseline": rival["regret"],
        "untrained": untrained_regret(out / "final"),
        "diverged": summary["diverged"],
        "chosen": chosen,
        "transitions": max(run["transitions"] for run in metrics["runs"]),
        "seconds": metrics["timing"]["train_seconds"],
    }


def table(game: str, entries: dict[str, Any]) -> Table:
    def cells(method: str, found: dict[str, Any]) -> list[str]:
        mean, interval, percent = (
            found["regret"]["mean"],
            found["regret"]["ci95"],
            100 / found["baseline"],
        )
        share = (
            "" if mean is None else estimate(mean * percent, [b and b * percent for b in interval])
        )
        return [
            method,
            share + f" ({found['diverged']} diverged)" * bool(found["diverged"]),
            f"{found['untrained'] * percent:,.0f}",
            f"{found['seconds']:.0f}",
            *(f"{value:g}" for value in found["chosen"].values()),
        ]

    ranked = sorted(entries.items(), key=lambda e: (e[1]["diverged"], e[1]["regret"]["mean"] or 0))
    header = ["method", "regret, % of the baseline's", "untrained, %", "seconds", "learning rate"]
    rival = f"{PLAN['games'][game]['baseline']}, has regret {ranked[0][1]['baseline']:.3g}."
    return Table(game, header, [cells(*row) for row in ranked], f"The baseline, {rival}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--games", nargs="+", default=list(PLAN["games"]), choices=PLAN["games"])
    options, results = parser.parse_args(), {}
    for game in options.games:
        methods = [m for m in PLAN["methods"] if m not in PLAN["games"][game].get("without", ())]
        results[game] = {m: entry(game, m, options.out / game / m) for m in methods}
        (options.out / "leaderboard.json").write_text(to_json(results))
        print(markdown(table(game, results[game])), flush=True)


if __name__ == "__main__":
    main()
