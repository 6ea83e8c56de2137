"""Tables of how well each method learns."""

from itertools import pairwise

import numpy as np

from brokerjax.evaluation.statistics import describe, wilson_interval
from brokerjax.reporting.numbers import estimate
from brokerjax.reporting.sweep_tables import measured
from tables.kept import Row, Rows, by_label, count, described, regret_of, results, table
from tables.study import PUBLISHED_LOSS

LEARNERS = {"plain": "plain PPO", "quadratic": "paired PPO", "td3": "TD3", "sac": "SAC"}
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


@table
def ablation() -> Rows:
    yield "`quadratic`, less", "switch", "LQ loss", "worst seed", "learning rate, exploration"
    for row in sorted(results("ablation"), key=lambda row: row["regret"]):
        worst = max(loss for loss in row["regrets"] if loss is not None)
        tuned = f"{row['learning_rate']:g}, {row['exploration']:g}"
        yield *_INGREDIENTS[row["label"]], regret_of(row), f"{worst:.2g}", tuned


def _pooled(moments: list[Row]) -> str:
    """Moments of a seed share its test states, so they count as one sample of them."""
    if not moments:
        return ""
    seeds = {m["seed"] for m in moments}
    shares = [np.mean([m["accuracy"] for m in moments if m["seed"] == seed]) for seed in seeds]
    count, share = len(seeds) * moments[0]["states"], np.mean(shares)
    bounds = 100 * np.clip([wilson_interval(share * count, count), describe(shares)["ci95"]], 0, 1)
    slope = np.median([m["slope_error"] for m in moments])
    return f"{share:.0%} [{np.nanmin(bounds):.0f}, {np.nanmax(bounds):.0f}]; {slope:.3g}"


@table
def critics() -> Rows:
    yield "LQ loss", *LEARNERS.values(), "no critic"
    for high, low in pairwise([np.inf, 10, 1, 0.1, 0.01, 0]):
        level = [m for m in results("critics") if low <= m["lq_loss"] < high]
        label = f"over {low}" if high == np.inf else f"{low} to {high}" if low else f"under {high}"
        cells = (_pooled([m for m in level if m["preset"] == preset]) for preset in LEARNERS)
        if level:
            yield label, *cells, f"{np.mean([m['accuracy_without_critic'] for m in level]):.0%}"


@table
def offline() -> Rows:
    yield "agent", "critic", "log's steps", "LQ loss", "predicted value", "true value"
    fits = {"residual": "ours, `residual`", "targets": "its paper's, `targets`", "": ""}
    for row in results("offline"):
        name, fit, steps = [*row["label"].split(), "", ""][:3]
        values = (measured(row, key) if row[key] else "" for key in ("predicted_value", "payoff"))
        yield f"`{name}`", fits[fit], steps or "5,000", regret_of(row), *values


@table
def headline() -> Rows:
    runs, published = by_label("presets"), by_label("paper")["paper-ffnn"]
    rules = runs["default"]["rules"]
    yield "policy", "regret"
    yield "never hedge", described(rules["no_hedge"])
    yield "plain PPO, as published", f"about {PUBLISHED_LOSS:.1f}"
    yield "[our run of that protocol](docs/published-study.md)", regret_of(published)
    yield "pass every order on to the market", described(rules["pass_through"])
    for preset, label in {
        "plain": "[PPO without twins at its best](docs/paired-ppo.md#plain-ppo-at-its-best)",
        "default": "[the default learner](docs/default.md), at the published budget",
        "quick": "paired PPO with a linear actor",
        "precise": "paired PPO for longer",
    }.items():
        yield (
            f"{label}: `{preset}`, {count(runs[preset]['transitions'])} transitions",
            regret_of(runs[preset]),
        )
    yield "the optimum's rule, clipped to the speed limit", described(rules["reference"])


@table
def presets() -> Rows:
    words = {
        "quick": "quick seeds=5",
        "parallel": "training.engine=parallel evaluation.selection_paths=256",
        "wide": "wide seeds=1",
    }
    yield "`brokerjax train ...`", "transitions a seed", "regret", "worst seed", "action RMSE"
    for label, row in by_label("presets").items():
        regret = regret_of(row) if row["seeds"] > 1 else f"{described(row['first'])}, over paths"
        yield (
            f"`{words.get(label, label)}`",
            count(row["transitions"]),
            regret,
            f"{max(row['regrets']):.2g}",
            measured(row, "action_rmse"),
        )


@table
def leaderboard() -> Rows:
    """Methods in the order of their mean rank, where a diverged seed ranks last."""
    rows = results("leaderboard")
    games = {game: [r for r in rows if r["game"] == game] for game in (r["game"] for r in rows)}
    ranks: dict[str, list[int]] = {}
    for own in games.values():
        own.sort(key=lambda row: (row["diverged"], row["regret"]["mean"] or 0))
        for rank, row in enumerate(own):
            ranks.setdefault(row["method"], []).append(rank)

    def cell(row: Row) -> str:
        (mean, interval), percent = row["regret"].values(), 100 / row["baseline"]
        share = (
            "" if mean is None else estimate(mean * percent, [b and b * percent for b in interval])
        )

        diverged = f" ({row['diverged']} diverged)" * bool(row["diverged"])
        rate, seconds = row["chosen"]["agent.learning_rate"], row["seconds"]
        return f"{share}{diverged}<br><sub>{rate:g}; {np.ceil(seconds):.0f} s</sub>".strip()

    yield "method", *(f"`{game}`" for game in games)
    for method in sorted(ranks, key=lambda method: np.mean(ranks[method])):
        found = ([cell(row) for row in own if row["method"] == method] for own in games.values())
        yield f"`{method}`", *map("".join, found)
    untrained = (
        {f"{100 * r['untrained'] / r['baseline']:,.0f}" for r in own} for own in games.values()
    )
    yield "untrained", *("; ".join(sorted(shares)) for shares in untrained)
    yield "the baseline's regret itself", *(f"{own[0]['baseline']:.3g}" for own in games.values())


@table
def partial_information() -> Rows:
    points = by_label("beyond")
    yield "policy", "what it keeps", "transitions a seed", "LQ loss"
    yield "published PPO, feed-forward", "", "4M", "about 21.8"
    yield "published PPO, LSTM", "", "4M", "about 24.2"
    for label, kept in {
        "lstm": "the last informed order, and its own memory",
        "partial": "the last informed order and their running sum",
    }.items():
        yield f"`{label}`", kept, count(points[label]["transitions"]), regret_of(points[label])
    yield (
        "the clipped reference, which sees all",
        "",
        "",
        described(points["partial"]["rules"]["reference"]),
    )
