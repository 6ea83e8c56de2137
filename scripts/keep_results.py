"""Keep the small part of a campaign that the manual shows, as docs/results/NAME.json.

A SOURCE is a run's or sweep's folder, or the JSON that a script wrote. Then run docs_tables.py.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import brokerjax
from brokerjax.reporting.sweep_tables import swept_keys
from brokerjax.store.files import CLAIMS_FILE, plain, read_document
from brokerjax.store.folder import RunFolder
from brokerjax.sweeps.file import SWEEP_FILE
from brokerjax.sweeps.summary import summary_rows

Row = dict[str, Any]
RESULTS = Path(__file__).parents[1] / "docs" / "results"
_MEASURES = (
    *("payoff", "regret", "action_rmse", "ranking_accuracy", "predicted_value"),
    *("pnl_mean", "pnl_std", "pnl_worst_5_percent", "share_outside_log"),
    *("frozen_regret", "gap_closed", "exploration_cost"),
)
_COLUMNS = (
    *(
        "label",
        "rank",
        "seeds",
        "diverged",
        "transitions",
        "selection_transitions",
        "beats_no_critic",
    ),
    *(name + end for name in _MEASURES for end in ("", "_ci95_low", "_ci95_high")),
)


def _regret(test: Row) -> Row:
    return {"mean": test["regret"], "ci95": test["ci95"].get("regret")}


def _kept(row: Row, keys: list[str], folder: RunFolder) -> Row:
    metrics, diagnosis = folder.metrics(), folder.diagnosis() or {}
    agent, tests = metrics["config"]["agent"], [run["test"] for run in metrics["runs"]]
    rules = {"reference": metrics["reference"], **metrics["baselines"]}
    return {
        **{key: row[key] for key in (*_COLUMNS, *keys) if key in row},
        **{key: agent.get(key) for key in ("learning_rate", "exploration")},
        "regrets": [test["regret"] for test in tests],
        "value_error": (metrics["reference"] or {}).get("value_error"),
        "first": _regret(tests[0]) if "ci95" in tests[0] else None,
        "rules": {name: _regret(test) for name, test in rules.items() if test},
        "explained_variance": diagnosis.get("explained_variance"),
    }


def rows_of(source: Path) -> list[Row]:
    if source.is_file():
        found = json.loads(source.read_text())
        return found if isinstance(found, list) else [found]
    if not (source / SWEEP_FILE).exists():
        (row,) = brokerjax.summarise(source)
        return [_kept(row | {"label": source.name}, [], RunFolder(source))]
    rows = sorted(summary_rows(source), key=lambda row: row["point"])
    live = (row for row in rows if row["status"] != "dropped")
    return [_kept(row, swept_keys(rows), RunFolder(source / row["folder"])) for row in live]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("sources", type=Path, nargs="+", metavar="SOURCE")
    options = parser.parse_args()
    parts = {"rows": [row for source in options.sources for row in rows_of(source)]}
    if (claims := options.sources[0] / CLAIMS_FILE).exists():
        parts["claims"] = read_document(claims)["claims"]
    rounded = json.loads(json.dumps(plain(parts)), parse_float=lambda x: float(f"{float(x):.6g}"))
    # A record a line, so that a rerun's diff can be read.
    lists = (f'"{k}": [\n' + ",\n".join(map(json.dumps, v)) + "\n]" for k, v in rounded.items())
    (RESULTS / f"{options.name}.json").write_text("{" + ", ".join(lists) + "}\n")


if __name__ == "__main__":
    main()
