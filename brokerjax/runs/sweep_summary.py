"""A sweep's summary.json and summary.csv: one flat row a point."""

import csv
import io
import json
import math
from pathlib import Path
from typing import Any

from brokerjax.runs.files import FORMAT_VERSION, read_document, to_json, write_atomically
from brokerjax.runs.folder import Record, RunFolder

SWEEP_FILE = "sweep.json"
_LEADING = ("validation_payoff", "payoff", "lq_loss", "action_rmse", "exploration_cost")
_CLOCKS = ("compile_seconds", "train_seconds")


def _measures(summary: Record) -> Record:
    row: Record = {}
    for name in dict.fromkeys([*_LEADING, *summary]):
        described = summary.get(name, {})
        if isinstance(described, dict):
            low, high = described.get("ci95", (None, None))
            row[name], row[f"{name}_std"] = described.get("mean"), described.get("std")
            row[f"{name}_ci95_low"], row[f"{name}_ci95_high"] = low, high
    return row


def _ranking(folder: RunFolder) -> Record:
    if (diagnosis := folder.diagnosis()) is None:
        return {}
    one_sided = diagnosis["ranking"]["one_sided"]
    return {"ranking_accuracy": {"mean": one_sided["accuracy"], "ci95": one_sided["ci95"]}}


def _standing(row: Record) -> tuple[bool, float]:
    # A mean over the seeds that survived flatters a point, so it ranks below every whole one.
    payoff = row["validation_payoff"]
    return row["status"] != "done", math.inf if payoff is None else -payoff


def summary_rows(out: Path) -> list[Record]:
    """The rows, by game and then by rank. Test figures play no part in the order."""
    points = read_document(out / SWEEP_FILE)["points"]
    swept = dict.fromkeys(key for point in points for key in point["values"])
    by_game: dict[str, list[Record]] = {}
    for point in points:
        folder = RunFolder(out / point["name"])
        metrics = folder.metrics() if folder.metrics_file.exists() else {}
        summary = metrics.get("summary", {})
        row = {
            "point": point["name"],
            "label": point["label"],
            "game": None,
            "rank": None,
            "status": metrics.get("status", "pending"),
            **{key: point["values"].get(key) for key in swept},
            "seeds": summary.get("seeds", 0),
            "diverged": summary.get("diverged", 0),
            **_measures(summary | _ranking(folder)),
            "transitions": max((run["transitions"] for run in metrics.get("runs", [])), default=0),
            **{clock: metrics.get("timing", {}).get(clock) for clock in _CLOCKS},
            **{flag: metrics.get(flag) for flag in ("uses_reference", "uses_model")},
            "error": metrics.get("error"),
            "format_version": FORMAT_VERSION,
        }
        # Payoffs on different validation paths differ by more than good policies do.
        game, paths = point["config"]["game"], point["config"]["evaluation"]
        contest = json.dumps([game, paths["seed"], paths["selection_paths"]])
        by_game.setdefault(contest, []).append(row)
    rows = [
        row | {"game": game, "rank": None if row["validation_payoff"] is None else rank}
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
