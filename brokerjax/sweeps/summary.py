"""A sweep's summary.json and summary.csv: one flat row a point."""

import csv
import io
import json
import math
from pathlib import Path
from typing import Any

from brokerjax.config.names import code_named
from brokerjax.config.sources import flatten
from brokerjax.settings import Record
from brokerjax.store.files import to_json, write_atomically
from brokerjax.store.folder import RunFolder
from brokerjax.store.likeness import are_alike
from brokerjax.store.migrations import FORMAT_VERSION
from brokerjax.store.warnings import warnings_of
from brokerjax.sweeps.listing import folder_of, listed_points

_LEADING = ("validation_payoff", "payoff", "regret", "lq_loss", "action_rmse", "exploration_cost")
_CLOCKS = ("compile_seconds", "train_seconds")


def _measure(name: str, described: Record) -> Record:
    low, high = described.get("ci95", (None, None))
    values = {"": described.get("mean"), "_std": described.get("std")}
    return {name + end: v for end, v in (values | {"_ci95_low": low, "_ci95_high": high}).items()}


def _measures(summary: Record) -> Record:
    row: Record = {}
    for name in dict.fromkeys([*_LEADING, *summary]):
        if isinstance(described := summary.get(name, {}), dict):
            row |= _measure(name, described)
    return row


def _ranking(folder: RunFolder) -> Record:
    if (diagnosis := folder.diagnosis()) is None:
        return {}
    centred = diagnosis["ranking"]["centred"]
    return {
        **_measure("ranking_accuracy", {"mean": centred["accuracy"], "ci95": centred["ci95"]}),
        "ranking_accuracy_without_critic": centred["accuracy_without_critic"],
        "beats_no_critic": diagnosis["beats_no_critic"],
    }


def _status(metrics: Record, seeds: list[int]) -> str:
    status, ended = metrics.get("status", "pending"), {r["seed"] for r in metrics.get("runs", [])}
    return "running" if status in ("done", "diverged") and not ended >= set(seeds) else status


def _is_ranked(row: Record) -> bool:
    return row["validation_payoff"] is not None and row["status"] != "dropped"


def _standing(row: Record) -> tuple[bool, bool, float, float]:
    # A mean over the seeds that survived flatters a point, so it ranks below every whole one.
    payoff = row["validation_payoff"]
    return (
        row["status"] == "dropped",
        row["status"] != "done",
        row["diverged"] / row["seeds"] if row["seeds"] else math.inf,
        math.inf if payoff is None else -payoff,
    )


def _is_one_game(first: RunFolder, second: RunFolder) -> bool:
    """For equal `game` keys. Without both fingerprints, the digests of its source have to do."""
    if (own := first.fingerprint()) and (theirs := second.fingerprint()):
        return are_alike(own, theirs)
    digests = first.code_digests(), second.code_digests()
    shared = digests[0].keys() & digests[1].keys()
    names = code_named({k: v for k, v in first.keys().items() if "game." in k}) if shared else ()
    return all(digests[0][name] == digests[1][name] for name in names if name in shared)


def summary_rows(out: Path, points: list[Record] | None = None) -> list[Record]:
    """The rows, by game and then by rank. Test figures play no part in the order."""
    points = points or listed_points(out)
    swept = dict.fromkeys(key for point in points for key in point["values"])
    by_game: dict[str, list[Record]] = {}
    versions: dict[str, list[RunFolder]] = {}
    for point in points:
        folder = RunFolder(out / folder_of(point))
        metrics = folder.metrics() if folder.metrics_file.exists() else {}
        summary, keys = metrics.get("summary", {}), flatten(point["config"])
        status = _status(metrics, point["config"]["seeds"])
        row = {
            "point": point["name"],
            "label": point["label"],
            "game": None,
            "rank": None,
            "status": "dropped" if point.get("dropped") else status,
            **{key: point["values"].get(key, keys.get(key)) for key in swept},
            "seeds": summary.get("seeds", 0),
            "diverged": summary.get("diverged", 0),
            **_measures(summary),
            **{key: (metrics.get("reference") or {}).get(key) for key in ("answer", "value_error")},
            **_ranking(folder),
            **{
                cost: max((run.get(cost, 0) for run in metrics.get("runs", [])), default=0)
                for cost in ("transitions", "selection_transitions")
            },
            **{clock: metrics.get("timing", {}).get(clock) for clock in _CLOCKS},
            **{flag: metrics.get(flag) for flag in ("uses_reference", "uses_model", "uses_hint")},
            **({"critic_fit": keys["agent.critic_fit"]} if "agent.critic_fit" in keys else {}),
            "folder": folder_of(point),
            "error": metrics.get("error"),
            "warning": " ".join(warnings_of(metrics)) or None if metrics else None,
            "format_version": FORMAT_VERSION,
        }
        # Payoffs on different validation paths differ by more than good policies do.
        game, paths = point["config"]["game"], point["config"]["evaluation"]
        contest = json.dumps([game, paths["seed"], paths["selection_paths"]], sort_keys=True)
        known = versions.setdefault(contest, [])
        version = next(
            (n for n, other in enumerate(known) if _is_one_game(folder, other)), len(known)
        )
        known += [folder] * (version == len(known))
        by_game.setdefault(f"{contest}{version}", []).append(row)
    rows = [
        row | {"game": game, "rank": rank if _is_ranked(row) else None}
        for game, rivals in enumerate(by_game.values())
        for rank, row in enumerate(sorted(rivals, key=_standing), start=1)
    ]
    columns = dict.fromkeys(column for row in rows for column in row)
    return [columns | row for row in rows]


def _cell(value: Any) -> Any:
    """Keep text from being run as a formula by a spreadsheet."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def write_summary(out: Path) -> list[Record]:
    rows, table = summary_rows(out), io.StringIO()
    csv.writer(table).writerows([rows[0], *([_cell(v) for v in row.values()] for row in rows)])
    write_atomically(out / "summary.json", to_json(rows).encode())
    write_atomically(out / "summary.csv", table.getvalue().encode())
    return rows
