"""The manual's tables, against the results that they come from."""

import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[1]
SCRIPT = runpy.run_path(str(ROOT / "scripts" / "docs_tables.py"))
MANUAL = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "docs").rglob("*.md"))


def test_each_table_stands_once_and_agrees_with_its_results():
    assert sorted(re.findall(r"<!-- (\w+) -->", MANUAL)) == sorted(SCRIPT["TABLES"])
    assert SCRIPT["filled"](MANUAL) == MANUAL, "Run scripts/docs_tables.py."


def test_an_edited_figure_is_put_right():
    edited = MANUAL.replace("| -7.060 |", "| -6.060 |")

    assert edited != MANUAL
    assert SCRIPT["filled"](edited) == MANUAL
