"""What import-linter cannot see: names that are looked up as text, and the broker's words."""

import re
from pathlib import Path

import pytest

import brokerjax

PACKAGE = Path(brokerjax.__file__).parent
LEARNERS = ["rollout", "networks", "agents"]
GENERAL = ["compute", "game", "exact", *LEARNERS, "evaluation", "training"]
BROKERS_WORDS = r"(?i)broker(?!jax)|informed_inventory|execution_cost|\bhints\b|\bbooks\b|midprice"


def sources(*packages):
    paths = [path for package in packages for path in (PACKAGE / package).rglob("*.py")]
    assert paths
    return {path.relative_to(PACKAGE).as_posix(): path.read_text() for path in paths}


@pytest.mark.parametrize("package", LEARNERS)
def test_a_learner_looks_up_no_module_by_name_outside_the_agents(package):
    for name, text in sources(package).items():
        named = re.findall(r"[\"']brokerjax\.(\w+)", text)
        assert set(named) <= {"agents"}, name
        assert not re.search(r"import_module|__import__|^import brokerjax", text, re.M), name


def test_general_code_names_nothing_of_the_broker():
    found = {name for name, text in sources(*GENERAL).items() if re.search(BROKERS_WORDS, text)}
    assert found == {"game/pieces.py"}  # which users import from there


def test_only_the_brokers_own_code_and_the_logs_name_its_variables():
    words = "(broker|informed)_inventory|informed_flow"
    found = {name for name, text in sources("").items() if re.search(words, text)}
    assert {name.partition("/")[0] for name in found - {"game/pieces.py"}} == {"broker", "logs"}
