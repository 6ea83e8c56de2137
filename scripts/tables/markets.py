"""Tables of other games and changed markets."""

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


_ANY_GAME = {
    "band": "trading a signal at a spread: `Band` in `tests/curves.py`",
    "band-apg": "the same, by `agent.name=apg`",
    "option": "`option_hedging`",
    "option-apg": "the same, by `agent.name=apg`",
    "spread": "`broker` with `half_spread=0.05` and 100 steps",
    "execution": "`execution`",
    "portfolio": "`portfolio`",
    "market-making": "`market_making`",
}
_HELD_OUT = {
    "investor": "Merton's investor with a fee, who can neither borrow nor sell short",
    "battery": "a battery that trades power within the room that it has left",
    "bonus": "a manager who is paid a bonus at the end",
}


def _regrets(games: dict[str, str]) -> Rows:
    yield "game", "transitions", "regret", "share", "worst seed's", "the key's own error"
    for label, game in games.items():
        row = by_label("any-game")[label]
        shares = (row["regret"], max(row["regrets"]), row["value_error"])
        yield (
            game,
            count(row["transitions"]),
            regret_of(row),
            *(_percent(part / _baseline(row)) for part in shares),
        )


@table
def any_game() -> Rows:
    return _regrets(_ANY_GAME)


@table
def held_out() -> Rows:
    return _regrets(_HELD_OUT)


@table
def gymnax() -> Rows:
    yield "`game.name`", "score"
    games = {"pendulum": "Pendulum-v1", "mountain-car": "MountainCarContinuous-v0"}
    for label, name in games.items():
        yield f"`gymnax:{name}`", measured(by_label("any-game")[label], "payoff")


@table
def assets() -> Rows:
    yield "assets", "transitions a seed", "regret", "share of even trading's", "the whole command"
    for row in results("assets"):
        yield (
            str(row["assets"]),
            count(row["transitions"]),
            described(row["regret"]),
            _percent(row["regret"]["mean"] / row["even"]),
            f"{row['seconds']:.0f} s, {row['gigabytes']:.1f} GB",
        )
