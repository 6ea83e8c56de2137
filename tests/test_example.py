"""The Stable-Baselines3 example, as a user would run it."""

import runpy
import sys
from pathlib import Path

import pytest

pytest.importorskip("stable_baselines3")


def test_stable_baselines_learns_in_the_environment_and_is_audited(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", "50000"])
    script = Path(__file__).parents[1] / "examples" / "stable_baselines.py"
    audit = runpy.run_path(str(script))["audit"]

    assert audit["lq_loss"]["mean"] < audit["baselines"]["no_hedge"]["lq_loss"] / 2
