"""Keep the small part of a campaign that the manual shows, as docs/results/NAME.json.

SOURCE is a sweep's folder, or the JSON file that a script wrote. Then run docs_tables.py.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from brokerjax.reporting.sweep_tables import swept_keys
from brokerjax.store.files import CLAIMS_FILE, plain, read_document
from brokerjax.store.folder import RunFolder
from brokerjax.sweeps.summary import summary_rows

RESULTS = Path(__file__).parents[1] / "docs" / "results"
_MEASURES = (
    *("payoff", "regret", "action_rmse", "ranking_accuracy", "predicted_value"),
    *("pnl_mean", "pnl_std", "pnl_worst_5_percent", "share_outside_log"),
)
_COLUMNS = (
    *("label", "rank", "seeds", "diverged", "beats_no_critic"),
    *(name + end for name in _MEASURES for end in ("", "_ci95_low", "_ci95_high")),
)


def of_sweep(out: Path) -> dict[str, Any]:
    rows, kept = sorted(summary_rows(out), key=lambda row: row["point"]), []
    for row in (row for row in rows if row["status"] != "dropped"):
        folder = RunFolder(out / row["folder"])
        metrics, diagnosis = folder.metrics(), folder.diagnosis() or {}
        agent = metrics["config"]["agent"]
        kept.append(
            {key: row[key] for key in (*_COLUMNS, *swept_keys(rows)) if key in row}
            | {key: agent.get(key) for key in ("learning_rate", "exploration")}
            | {"regrets": [run["test"]["regret"] for run in metrics["runs"]]}
            | {"explained_variance": diagnosis.get("explained_variance")}
        )
    claims = read_document(out / CLAIMS_FILE)["claims"] if (out / CLAIMS_FILE).exists() else []
    return {"rows": kept, "claims": claims}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("source", type=Path)
    options = parser.parse_args()
    source = options.source
    parts = of_sweep(source) if source.is_dir() else {"rows": json.loads(source.read_text())}
    rounded = json.loads(json.dumps(plain(parts)), parse_float=lambda x: float(f"{float(x):.6g}"))
    # A record a line, so that a rerun's diff can be read.
    lists = (f'"{k}": [\n' + ",\n".join(map(json.dumps, v)) + "\n]" for k, v in rounded.items())
    (RESULTS / f"{options.name}.json").write_text("{" + ", ".join(lists) + "}\n")


if __name__ == "__main__":
    main()
