"""The main presets compile for an H100 within their budgets. This needs the `cuda` extra."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import strict_json

ROOT = Path(__file__).parents[1]


def compiled(*words):
    plain = {
        key: value for key, value in os.environ.items() if not key.startswith(("JAX_", "XLA_"))
    }
    printed = subprocess.check_output([sys.executable, *words], cwd=ROOT, env=plain, text=True)
    print(found := strict_json(printed))
    return found


def test_a_grid_of_three_variables_takes_little_of_a_card():
    found = compiled(
        "scripts/gpu_answers.py", "execution", "game.steps=100", "game.half_spread=0.02"
    )

    assert 0 < max(found["gigabytes"]) < 1


@pytest.mark.parametrize(
    ("words", "budgets"),
    [
        (["default", "seeds=256"], {"update": 6200, "command": 2_100_000}),
        (["quadratic", "seeds=256"], {"update": 2500, "command": 1_300_000}),
        (["wide"], {"update": 11_000}),
        (["td3"], {"update": 4000}),
        (["market-making"], {"update": 7400}),
        (["option-hedging"], {"update": 3200}),
        (["train/learning-rates.yaml", "--sweep", "--cards", "4"], {"update": 2500}),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_launches_and_memory_are_within_budget(words, budgets):
    found = compiled("scripts/gpu_launches.py", *words, "--json")

    for name, budget in budgets.items():
        assert 0 < found[name] <= budget, name
    for part in ("training", "scoring"):
        assert found[f"{part}_gb"] <= found["limit_gb"], part
