"""Imports point up the layers, and learners never reach the answer key."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

import brokerjax

PACKAGE = Path(brokerjax.__file__).parent
LAYERS = [
    "games",
    "exact",
    "rollout",
    "networks",
    "agents",
    "games.broker",
    "evaluation",
    "training",
]
OUTER = [
    "logs",
    "config",
    "store",
    "runs",
    "sweeps",
    "commands",
    "reporting",
    "adapters",
    "api",
    "cli",
]
LEARNERS = ("rollout", "networks", "agents")


def reached(source, package):
    """Every dotted name that the source imports, looks up or spells out."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute):
            yield ast.unparse(node)
        elif isinstance(node, ast.Constant) and re.fullmatch(r"[\w.:]+", str(node.value)):
            name = str(node.value).replace(":", ".")
            yield f"brokerjax.{name.lstrip('.')}" if name.startswith(".") else name


def breaches(source, package):
    layer = max((n for n in LAYERS if f"{package}.".startswith(f"brokerjax.{n}.")), key=len)
    banned = [*LAYERS[LAYERS.index(layer) + 1 :], *OUTER, *["exact"] * (layer in LEARNERS)]
    banned += [*brokerjax.__all__, "*"]
    names = (
        set(reached(source, package)) - {"brokerjax"}
        if layer not in LEARNERS
        else set(reached(source, package))
    )
    return [
        name
        for name in names
        if name == "brokerjax" or any(f"{name}.".startswith(f"brokerjax.{b}.") for b in banned)
    ]


def test_no_module_breaks_the_order():
    for layer in LAYERS:
        for path in PACKAGE.joinpath(*layer.split(".")).rglob("*.py"):
            package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
            assert breaches(path.read_text(), package) == [], path


@pytest.mark.parametrize(
    "line",
    [
        "import brokerjax.exact.solution",
        "import brokerjax.exact as e",
        "from brokerjax import exact",
        "from brokerjax import solve",
        "from brokerjax import *",
        "import brokerjax as b",
        "from ..exact import solution",
        "from .. import exact",
        "def f():\n from brokerjax.exact.solution import value_of",
        "importlib.import_module('brokerjax.exact.solution')",
        "importlib.import_module('..exact', __package__)",
        "__import__('brokerjax.exact')",
        "resolve('brokerjax.games.broker.solving:solve_broker')",
    ],
)
def test_the_guard_catches_every_form_of_import(line):
    assert breaches(line, "brokerjax.agents")


def test_only_the_brokers_own_code_names_its_variables():
    own = [PACKAGE / "games" / "broker", PACKAGE / "logs"]
    for path in PACKAGE.rglob("*.py"):
        if not any(path.is_relative_to(folder) for folder in own):
            assert not re.search("(broker|informed)_inventory|informed_flow", path.read_text()), (
                path
            )
