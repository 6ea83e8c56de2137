"""Fill the manual's tables from docs/results. A table stands between `<!-- NAME -->` comments."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from brokerjax.evaluation.statistics import describe, wilson_interval
from brokerjax.reporting.numbers import estimate
from brokerjax.reporting.sweep_tables import claims_table, frontier_table, measured

DOCS = Path(__file__).parents[1] / "docs"
PUBLISHED_LOSS, PUBLISHED_RMSE = 7.18, 20.449  # the first is the optimum's payoff less the study's
LEARNERS = {"plain": "plain PPO", "default": "paired PPO", "td3": "TD3", "sac": "SAC"}
Rows = Iterator[Sequence[str]]  # the header first


def results(name: str, part: str = "rows") -> list[dict[str, Any]]:
    return json.loads((DOCS / "results" / f"{name}.json").read_text())[part]


def _by_label(name: str) -> dict[str, dict[str, Any]]:
    return {row["label"]: row for row in results(name)}


def _loss(row: dict[str, Any]) -> str:
    diverged = f" ({row['diverged']} diverged)" * bool(row["diverged"])
    return measured(row, "regret") + diverged


def _each(losses: Sequence[float]) -> str:
    return ", ".join(f"{loss:.3g}" for loss in sorted(losses))


def study() -> Rows:
    table = claims_table(results("paper", "claims"))
    yield from (table.header, *table.rows)


def study_seeds() -> Rows:
    points = _by_label("paper")
    yield "PPO", "inputs", "LQ loss of each seed"
    yield "`paper-ffnn`", "scaled", _each(points["paper-ffnn"]["regrets"])
    yield (
        "`paper-no-midprice`",
        "scaled, no midprice",
        _each(points["paper-no-midprice"]["regrets"]),
    )
    yield "the same", "raw, no midprice", _each(points["raw-inputs"]["regrets"])
    theirs = [estimate(**_interval(run["lq_loss"])) for run in results("sb3")]
    yield "Stable-Baselines3 2.9", "raw, no midprice", ", ".join(theirs)


def _interval(described: dict[str, Any]) -> dict[str, Any]:
    return {"mean": described["mean"], "interval": described["ci95"]}


_FACTORS: dict[str, tuple[str, Callable[[Any], float]]] = {  # each runs from 0 to 1
    "network.scale_outputs": ("outputs scaled, not raw", float),
    "network.scale_inputs": ("inputs scaled, not raw", float),
    "epochs": ("790 gradient steps an update, not 79", np.log10),
    "learning_rate": ("learning rate 0.001, not 0.0001", lambda rate: np.log10(rate / 1e-4)),
    "discount": ("γ 1, not 0.99", lambda discount: (discount - 0.99) / 0.01),
    "gae_lambda": ("λ 0.99, not 0.9", lambda reach: np.log10(0.1 / (1 - reach))),
    "network.hidden": ("width 64, not 32", lambda widths: np.log2(widths[0] / 32)),
}


def sensitivity() -> Rows:
    """One regression of log loss on all the settings."""
    points = [row for row in results("sensitivity") if not row["diverged"]]
    x = np.array([[*(f(p[f"agent.{k}"]) for k, (_, f) in _FACTORS.items()), 1] for p in points])
    slopes, (squares,), *_ = np.linalg.lstsq(x, np.log([p["regret"] for p in points]))
    spare = len(x) - len(slopes)
    reaches = stats.t.ppf(0.975, spare) * np.sqrt(squares / spare * np.diag(np.linalg.inv(x.T @ x)))
    yield "setting", "multiplies the LQ loss by", "95% interval"
    for (label, _), slope, reach in zip(_FACTORS.values(), slopes, reaches, strict=False):
        factor, low, high = (float(f"{np.exp(slope + side * reach):.2g}") for side in (0, -1, 1))
        yield label, f"{factor:g}", f"{low:g} to {high:g}"


def sensitivity_claims() -> Rows:
    points = [row for row in results("sensitivity") if not row["diverged"]]
    tests: dict[str, Callable[[dict[str, Any]], bool]] = {
        "PPO loses money": lambda p: p["payoff"] < 0,
        "its action RMSE is over 10": lambda p: p["action_rmse"] > 10,
        "its LQ loss is over 1": lambda p: p["regret"] > 1,
        "its LQ loss is over the published 7.2": lambda p: p["regret"] > PUBLISHED_LOSS,
        "its action RMSE is over the published 20.4": lambda p: p["action_rmse"] > PUBLISHED_RMSE,
        "the critic explains over half of the variance": lambda p: p["explained_variance"] > 0.5,
        "the critic cannot be told from a coin": lambda p: (
            p["ranking_accuracy_ci95_low"] <= 0.5 <= p["ranking_accuracy_ci95_high"]
        ),
    }
    yield "statement", f"true in, of {len(points)}"
    yield from ((claim, str(sum(map(holds, points)))) for claim, holds in tests.items())


_INGREDIENTS = {
    "everything": ("nothing removed", ""),
    "no-mirror": ("each step replayed with the opposite shock", "`mirror=false`"),
    "ordinary-critic-loss": ("the critic fitted to the twins' difference", "`paired_critic=false`"),
    "no-twins": ("twins", "`paired=false`"),
    "mlp-critic": ("a critic quadratic in the state", "`network.critic=mlp`"),
    "mlp-actor": ("an actor with a linear part", "`network.actor=mlp`"),
    "no-splines": ("splines for the weights over time", "`network.splines=false`"),
    "running-reward": ("the inventory penalty charged at the end", "`reward=running`"),
    "squared-critic-loss": ("a robust critic loss", "`huber_delta=1`"),
}


def ablation() -> Rows:
    yield "`default`, less", "switch", "LQ loss", "worst seed", "learning rate, exploration"
    for row in sorted(results("ablation"), key=lambda row: row["regret"]):
        worst = max(loss for loss in row["regrets"] if loss is not None)
        tuned = f"{row['learning_rate']:g}, {row['exploration']:g}"
        yield *_INGREDIENTS[row["label"]], _loss(row), f"{worst:.2g}", tuned


def _pooled(moments: list[dict[str, Any]]) -> str:
    """Moments of a seed share its test states, so they count as one sample of them."""
    if not moments:
        return ""
    seeds = {m["seed"] for m in moments}
    shares = [np.mean([m["accuracy"] for m in moments if m["seed"] == seed]) for seed in seeds]
    count, share = len(seeds) * moments[0]["states"], np.mean(shares)
    bounds = 100 * np.clip([wilson_interval(share * count, count), describe(shares)["ci95"]], 0, 1)
    slope = np.median([m["slope_error"] for m in moments])
    return f"{share:.0%} [{np.nanmin(bounds):.0f}, {np.nanmax(bounds):.0f}]; {slope:.3g}"


def critics() -> Rows:
    yield "LQ loss", *LEARNERS.values(), "no critic"
    for high, low in pairwise([np.inf, 10, 1, 0.1, 0.01, 0]):
        level = [m for m in results("critics") if low <= m["lq_loss"] < high]
        label = f"over {low}" if high == np.inf else f"{low} to {high}" if low else f"under {high}"
        cells = (_pooled([m for m in level if m["preset"] == preset]) for preset in LEARNERS)
        if level:
            yield label, *cells, f"{np.mean([m['accuracy_without_critic'] for m in level]):.0%}"


def offline() -> Rows:
    yield "agent", "critic", "log's steps", "LQ loss", "predicted value", "true value"
    fits = {"residual": "ours, `residual`", "targets": "its paper's, `targets`", "": ""}
    for row in results("offline"):
        name, fit, steps = [*row["label"].split(), "", ""][:3]
        values = (measured(row, key) if row[key] else "" for key in ("predicted_value", "payoff"))
        yield f"`{name}`", fits[fit], steps or "5,000", _loss(row), *values


def frontier_lines() -> dict[str, list[dict[str, Any]]]:
    return {k: [r for r in results("frontier") if r["label"] == k] for k in ("exact", "learnt")}


def frontier() -> Rows:
    table = frontier_table(frontier_lines(), "game.broker_running_penalty")
    yield from (table.header, *table.rows)


TABLES = {
    table.__name__: table
    for table in (
        *(study, study_seeds, sensitivity, sensitivity_claims),
        *(ablation, critics, offline, frontier),
    )
}


def filled(page: str) -> str:
    def block(found: re.Match[str]) -> str:
        header, *rows = TABLES[found[1]]()
        lines = (f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
        return f"<!-- {found[1]} -->\n{''.join(lines)}<!-- /{found[1]} -->"

    return re.sub(r"<!-- (\w+) -->\n.*?<!-- /\1 -->", block, page, flags=re.S)


if __name__ == "__main__":
    for path in DOCS.rglob("*.md"):
        path.write_text(filled(path.read_text(encoding="utf-8")), encoding="utf-8")
