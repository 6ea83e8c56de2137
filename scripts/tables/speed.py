"""Tables of time, memory and launches."""

import numpy as np

from brokerjax.reporting.numbers import estimate
from tables.kept import Row, Rows, count, results, table


def _thousands(row: Row) -> str:
    rates = np.divide(row["rates"], 1000)
    return f"{np.median(rates):,.0f} [{rates.min():,.0f}, {rates.max():,.0f}]"


def _cost(row: Row) -> str:
    return f"{row['seconds']:.0f} s, {row['gigabytes']:.1f} GB"


@table
def equal_work() -> Rows:
    rows = {row["name"]: row for row in results("equal-work")}
    yield (
        "seeds",
        "brokerjax",
        "rejax",
        "times rejax",
        "times Stable-Baselines3",
        "share of the limit",
    )
    for seeds in (name.split()[1] for name in rows if name.startswith("brokerjax")):
        ours, theirs = rows[f"brokerjax {seeds}"], rows[f"rejax {seeds}"]
        rejax, sb3, limit = (
            ours["rate"] / other["rate"]
            for other in (theirs, rows["Stable-Baselines3"], rows["matrix products"])
        )
        yield (
            seeds,
            _thousands(ours),
            _thousands(theirs),
            f"{rejax:.1f}",
            f"{sb3:.0f}",
            f"{limit:.0%}",
        )


@table
def yardsticks() -> Rows:
    rows = {row["name"]: row for row in results("equal-work")}
    yield "beside them", "rate"
    yield "Stable-Baselines3, which takes one seed at a time", _thousands(rows["Stable-Baselines3"])
    yield "the limit: that arithmetic as bare matrix products", _thousands(rows["matrix products"])
    yield "the simulator alone, on 2,048 paths", _thousands(rows["simulator"])


@table
def time_to_target() -> Rows:
    rows = results("time-to-target")
    ours = [row for row in rows if row["library"] == "brokerjax"]
    cold, warm, regrets = (
        [row[key] for row in ours] for key in ("seconds", "warm_seconds", "regret")
    )
    yield "", "reaches it", "seconds", "regret"
    yield (
        "`brokerjax train quick`, each seed alone",
        f"{sum(row['reached'] for row in ours)} of {len(ours)} seeds",
        f"{np.median(cold):.1f} [{min(cold):.1f}, {max(cold):.1f}]; warm {np.median(warm):.1f}",
        f"{min(regrets):.5f} to {max(regrets):.5f}",
    )
    for library in ("rejax", "Stable-Baselines3"):
        own = [row for row in rows if row["library"] == library]
        best = min(own, key=lambda row: row["regret"])
        yield (
            f"{library} at its best: rate {best['learning_rate']:g}, γ {best['discount']:g}",
            f"{sum(row['reached'] for row in own)} of {len(own)} points",
            f"stopped at {best['seconds']:.0f}, after {best['transitions'] / 1e6:.1f}M transitions",
            estimate(best["regret"], best["ci95"]),
        )


@table
def waits() -> Rows:
    rows = results("waits")
    names = {
        "train": "`train`, five seeds",
        "report, after diagnose": "`report`, after `diagnose`",
        "act": "one `act` of a loaded policy",
        "step": "one Gymnasium step",
    }

    def mean(wait: str, checkout: str, key: str) -> float:
        own = (row for row in rows if (row["wait"], row["checkout"]) == (wait, checkout))
        return float(np.mean([row.get(key, 0) for row in own]))

    def cell(wait: str, checkout: str) -> str:
        seconds, gigabytes = (mean(wait, checkout, key) for key in ("seconds", "gigabytes"))
        return f"{seconds:.1f} s, {gigabytes:.1f} GB" if gigabytes else f"{seconds * 1e6:.0f} µs"

    yield "", "0.3.0", "0.2.0", "share of the time"
    for wait in dict.fromkeys(row["wait"] for row in rows):
        share = mean(wait, "this", "seconds") / mean(wait, "other", "seconds")
        yield names.get(wait, f"`{wait}`"), cell(wait, "this"), cell(wait, "other"), f"{share:.2f}"


@table
def sweep_costs() -> Rows:
    yield "", "runs", "transitions each", "time, and the largest process"
    for row in results("sweep-costs"):
        case = "one sweep" if row["case"] == "sweep" else "separate commands"
        yield case, str(row["runs"]), count(row["transitions"]), _cost(row)


@table
def log_costs() -> Rows:
    rows = results("log-costs")
    yield "command", *dict.fromkeys(f"{count(row['rows'])} rows" for row in rows)
    for case, label in {
        "ingest": "`ingest`, Parquet",
        "parquet": "`calibrate`, Parquet",
        "csv": "`calibrate`, CSV",
        "train": "a short `train cql`, two seeds, Parquet",
    }.items():
        yield label, *(_cost(row) for row in rows if row["case"] == case)


@table
def launches() -> Rows:
    yield (
        "config",
        "runs",
        "engine",
        "launches an update",
        "in the whole command",
        "GB a card: training, scoring",
    )
    for row in results("launches"):
        yield (
            f"`{row['words']}`" + f", {row['cards']} cards" * (row["cards"] > 1),
            str(row["runs_a_batch"]),
            row["engine"],
            f"{row['update']:,}",
            f"{row['command'] / 1e6:.2f}M",
            f"{row['training_gb']:.2f}, {row['scoring_gb']:.2f}",
        )
