"""A sweep's points, claims and plan, as tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from brokerjax.evaluation.measures import MEASURES
from brokerjax.reporting.numbers import estimate, number
from brokerjax.reporting.tables import Table
from brokerjax.settings import Record
from brokerjax.store.files import CLAIMS_FILE, read_document

_MOST_KEYS = 4


def swept_keys(rows: Sequence[Record]) -> list[str]:
    return [column for column in rows[0] if "." in column]


def measured(row: Record, name: str) -> str:
    return estimate(row[name], (row[f"{name}_ci95_low"], row[f"{name}_ci95_high"]))


def frontier_table(lines: Mapping[str, Sequence[Record]], key: str) -> Table:
    names = ("pnl_mean", "pnl_std", "pnl_worst_5_percent", "regret")
    rows = [
        [label, number(row[key]), *(measured(row, name) for name in names)]
        for label, line in lines.items()
        for row in line
    ]
    return Table("The frontier", ["", "penalty", *(MEASURES[name].label for name in names)], rows)


def _telling_keys(rows: Sequence[Record]) -> list[str]:
    """Names first, and then the keys that most points have."""
    keys = swept_keys(rows)
    if len(keys) <= _MOST_KEYS:
        return keys
    keys.sort(key=lambda key: (not key.endswith(".name"), sum(row[key] is None for row in rows)))
    return keys[:_MOST_KEYS]


def sweep_table(rows: Sequence[Record]) -> Table:
    swept, note = _telling_keys(rows), "Intervals are 95%, over seeds and paths."
    if others := len(swept_keys(rows)) - len(swept):
        note += f" The points differ in {others} more keys, which the JSON and CSV summaries have."
    keys = ["game"] * (len({row["game"] for row in rows}) > 1) + ["rank", "point"]
    keys += ["critic_fit"] * ("critic_fit" in rows[0] and "agent.critic_fit" not in swept) + swept
    measures = ["payoff"] + ["regret"] * any(row["regret"] is not None for row in rows)
    is_numerical = any(row["value_error"] for row in rows)

    def cells(row: Record) -> list[str]:
        diverged = f"{row['diverged']} of {row['seeds']} diverged"
        return [
            *("" if row[key] is None else number(row[key]) for key in keys),
            diverged if row["status"] == "diverged" else row["status"],
            "" if row["validation_payoff"] is None else number(row["validation_payoff"]),
            *("" if row[name] is None else measured(row, name) for name in measures),
            *([number(row["value_error"]) if row["value_error"] else ""] if is_numerical else []),
        ]

    short = [key.rpartition(".")[2] for key in keys]
    header = [
        (name if short.count(name) == 1 and name != "name" else key)
        .replace("_", " ")
        .replace(".", " ")
        for key, name in zip(keys, short, strict=True)
    ]
    header += ["status", "validation payoff", *(f"test {name}" for name in measures)]
    if is_numerical:
        header.append("key's error")
        note += " Regret from the optimum may be larger by the key's error."
    if any(row["diverged"] for row in rows):
        note += " Seeds that diverged are in no mean, and rank their point below whole ones."
    title = "Points, ranked by validation payoff within each game"
    return Table(title, header, list(map(cells, rows)), note)


def _test_of(claim: Record) -> str:
    bounds = (("above", ">"), ("below", "<"), ("covers", "interval covers"))
    return " and ".join(f"{sign} {claim[k]:g}" for k, sign in bounds if claim[k] is not None)


def claims_tables(out: Path) -> list[Table]:
    """The verdicts in a sweep's folder, if its file made claims."""
    if not (out / CLAIMS_FILE).exists():
        return []
    return [claims_table(read_document(out / CLAIMS_FILE)["claims"])]


def claims_table(claims: Sequence[Record]) -> Table:
    rows = [
        [
            claim["title"],
            claim["published"],
            estimate(claim["mean"], claim["ci95"]),
            _test_of(claim),
            claim["holds"] + (f" ({claim['diverged']} diverged)" if claim["diverged"] else ""),
        ]
        for claim in claims
    ]
    note = "± is a 95% interval. A verdict of yes or no needs all of it on one side."
    return Table("Claims", ["claim", "published", "ours", "test", "holds"], rows, note)


def plan_table(plan: Record) -> Table:
    counts = ("runs", "batches", "runs_per_batch", "memory_gb")
    return Table(
        f"Plan for {plan['device']}",
        ["first point", "points", "runs", "batches", "runs a batch", "GB a batch"],
        [
            [group["points"][0], str(len(group["points"])), *(number(group[k]) for k in counts)]
            for group in plan["groups"]
        ],
        f"Compilations of the training loop: {plan['compilations']}, one for each group. "
        f"Memory limit: {number(plan['memory_limit_gb'])} GB.",
    )
