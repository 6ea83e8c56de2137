"""The main presets compile for an H100 within their budgets. This needs the `cuda` extra."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import strict_json

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("words", "budgets"),
    [
        (["default", "seeds=256"], {"update": 2500, "command": 1_300_000}),
        (["wide"], {"update": 11_000}),
        (["td3"], {"update": 4000}),
        (["market-making"], {"update": 1300}),
        (["train/learning-rates.yaml", "--sweep", "--cards", "4"], {"update": 2500}),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_launches_and_memory_are_within_budget(words, budgets):
    line = [sys.executable, "scripts/gpu_launches.py", *words, "--json"]
    plain = {
        key: value for key, value in os.environ.items() if not key.startswith(("JAX_", "XLA_"))
    }
    found = strict_json(subprocess.check_output(line, cwd=ROOT, env=plain, text=True))
    print(found)

    for name, budget in budgets.items():
        assert 0 < found[name] <= budget, name
    for part in ("training", "scoring"):
        assert found[f"{part}_gb"] <= found["limit_gb"], part
