"""Tables of other games and changed markets."""

import numpy as np

from brokerjax.reporting.sweep_tables import frontier_table, measured
from tables.kept import Row, Rows, by_label, count, described, regret_of, results, table


def frontier_lines() -> dict[str, list[Row]]:
    return {k: [r for r in results("frontier") if r["label"] == k] for k in ("exact", "learnt")}


@table
def frontier() -> Rows:
    made = frontier_table(frontier_lines(), "game.broker_running_penalty")
    yield from (made.header, *made.rows)


def _baseline(row: Row) -> float:
    """The regret of the game's best baseline."""
    return min(rule["mean"] for name, rule in row["rules"].items() if name != "reference")


def _share(row: Row) -> float:
    return row["regret"] / _baseline(row)


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"


@table
def games() -> Rows:
    yield "preset", "transitions a seed", "regret", "the baseline's", "share"
    for label, row in by_label("games").items():
        yield (
            f"`{label}`",
            count(row["transitions"]),
            regret_of(row),
            f"{_baseline(row):.3g}",
            _percent(_share(row)),
        )


@table
def robustness() -> Rows:
    yield "preset", "markets", "median", "the worst two"
    for preset in by_label("games"):
        rows = sorted(results(f"robustness-{preset}"), key=_share, reverse=True)
        worst = "; ".join(f"{_percent(_share(row))}, {row['label']}" for row in rows[:2])
        yield f"`{preset}`", str(len(rows)), _percent(np.median([*map(_share, rows)])), worst


@table
def changed_markets() -> Rows:
    yield "change", "LQ loss of each seed", "pass-through's"
    for label, row in by_label("markets").items():
        losses = ", ".join(f"{loss:.2g}" for loss in sorted(row["regrets"]))
        yield label.replace("-", " "), losses, f"{row['rules']['pass_through']['mean']:.2g}"


@table
def changed_cost() -> Rows:
    points = by_label("beyond")
    yield "true cost", "method", "transitions", "LQ loss", "gap closed", "exploration cost"
    for cost, methods in {
        "0.0006": ("residual", "recalibrate", "recalibrate-noisy"),
        "0.0018": ("residual-high-cost", "recalibrate-high-cost"),
        "0.0012": ("residual-same-cost",),
    }.items():
        yield cost, "frozen", "", measured(points[methods[0]], "frozen_regret"), "", ""
        for label in methods:
            row, noise = points[label], " agent.fill_noise=0.1" * label.endswith("noisy")
            closed = "" if label.endswith("same-cost") else measured(row, "gap_closed")
            method, explored = f"`{label.split('-')[0]}{noise}`", _cost(row["exploration_cost"])
            yield "", method, count(row["transitions"]), regret_of(row), closed, explored


def _cost(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"


@table
def start_from() -> Rows:
    yield "true cost", "start", "regret", "exploration cost"
    for row in sorted(results("start-from"), key=lambda row: row["game.execution_cost"]):
        start = "afresh" if row["label"] == "afresh" else "`training.start_from`"
        yield (
            f"{row['game.execution_cost']:g}",
            start,
            regret_of(row),
            _cost(row["exploration_cost"]),
        )


@table
def learning_pays() -> Rows:
    markets = {
        "spread": ("`spread`", "half-spread 0.05, exponent 0.6"),
        "regimes": ("`regimes`", "ratio 2, switching 10"),
        "unknown-client": ("`unknown-client`", "spread 0.7, noise 5"),
        "summed": ("the same", "with `summed` information"),
    }
    yield "preset", "market", "rival (its cost)", "rival's payoff", "paired PPO's gain"
    for label, row in by_label("learning-pays").items():
        rival = f"`{row['rival']}` ({row['assumed_cost']:g})"
        yield *markets[label], rival, described(row["rival_payoff"]), described(row["gain"])


@table
def calibrated() -> Rows:
    yield "the log", "LQ loss of the hedge from each of five"
    for row in results("calibrated"):
        losses = ", ".join(f"{loss:.5f}" for loss in sorted(row["losses"]))
        yield "with the signal" if row["signal"] else "without it", losses


@table
def answers() -> Rows:
    yield "game", "answer", "value", "error", "share of the best baseline's regret", "seconds"
    for row in results("answers"):
        yield (
            row["case"],
            row["answer"],
            f"{row['value']:.4f}",
            f"{row['value_error']:.2g}",
            _percent(row["value_error"] / row["baseline_regret"]),
            f"{row['seconds']:.0f}",
        )


@table
def spreads() -> Rows:
    yield "game", "regret", "share of the best baseline's", "with `agent.distribution=gaussian`"
    games = {
        "signal": "trading a signal, `Band` in `tests/curves.py`",
        "option": "`option_hedging`",
        "broker": "`broker`, spread 0.05, 100 steps",
    }
    for label, game in games.items():
        own, smooth = (row for row in results("spreads") if row["label"] == label)
        yield game, regret_of(own), _percent(_share(own)), regret_of(smooth)
