"""The manual's tables, against the results that they come from."""

import importlib
import re
from pathlib import Path

import pytest


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "scripts")
    return importlib.import_module("docs_tables")


@pytest.fixture
def manual(script):
    return "".join(path.read_text(encoding="utf-8") for path in script.PAGES)


def test_each_table_stands_once_and_agrees_with_its_results(script, manual):
    assert sorted(re.findall(r"<!-- (\w+) -->", manual)) == sorted(script.TABLES)
    assert script.filled(manual) == manual, "Run scripts/docs_tables.py."


def test_an_edited_figure_is_put_right(script, manual):
    edited = manual.replace("| -7.060 |", "| -6.060 |")

    assert edited != manual
    assert script.filled(edited) == manual
