"""The GPU script must work the first time that it meets a GPU."""

import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from support import SMALL, read_json

from brokerjax.store.configs import load_config

SCRIPTS = Path(__file__).parents[1] / "scripts"


def gpu_script(*words):
    line = [sys.executable, SCRIPTS / "benchmark_gpu.py", *words]
    return subprocess.run(line, capture_output=True, text=True, check=False)


@pytest.mark.slow
def test_a_rehearsal_takes_every_figure(tmp_path):
    result = gpu_script("--rehearse", "--json", tmp_path / "figures.json")

    assert result.returncode == 0, result.stdout + result.stderr
    found = read_json(tmp_path / "figures.json")
    assert found["rehearsal"]
    assert sum(figure.get("agrees", 0) for figure in found["figures"].values()) == 4
    assert {"default, parallel", "simulator, unroll 2", "wide sweep"} < found["figures"].keys()
    assert "parallel / sequential" in found["ratios"]


def test_a_cpu_is_never_measured_as_a_gpu(tmp_path):
    result = gpu_script("--json", tmp_path / "figures.json")

    assert result.returncode == 2
    assert "no GPU" in result.stderr
    assert not list(tmp_path.iterdir())


def test_the_agreement_check_notices_products_rounded_to_tf32(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    import agreement

    def rounded(left, right, *rest, dot=jax.lax.dot_general, **options):
        if left.dtype == jnp.float32:  # float16 keeps the ten bits that TF32 does
            left, right = (part.astype(jnp.float16).astype(jnp.float32) for part in (left, right))
        return dot(left, right, *rest, **options)

    monkeypatch.setattr(jax.lax, "dot_general", rounded)

    assert agreement.networks(load_config(SMALL)) > agreement.TOLERANCES["networks"]
