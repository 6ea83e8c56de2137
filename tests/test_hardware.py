"""What is decided from the devices at hand, with stand-ins for the GPUs."""

import os
from dataclasses import dataclass

import jax
import pytest
from support import SMALL

import brokerjax
from brokerjax.config.loading import load_config
from brokerjax.platforms import on_cpu
from brokerjax.runs.hardware import GIGABYTE, Hardware, announced_hardware
from brokerjax.training.sharding import mesh_for, over_runs, place


@dataclass(frozen=True)
class Card:
    platform = "gpu"
    device_kind = "a card"

    def memory_stats(self):
        return None


@pytest.mark.parametrize(
    ("preset", "runs", "cards", "gigabytes", "engine"),
    [
        ("default", 256, 1, 48, "parallel"),
        ("td3", 5, 1, 48, "parallel"),
        ("default", 2000, 1, 480, "sequential"),
        ("default", 2000, 4, 48, "parallel"),
        ("default", 256, 1, 6, "sequential"),
        ("wide", 5, 1, 48, "sequential"),
        ("lstm", 1, 1, 48, "sequential"),
        ("market-making", 1, 1, 48, "sequential"),
        ("execution", 1, 1, 48, "parallel"),
        ("dqn", 1, 1, 48, "sequential"),
        ("default", 1, 0, 48, "sequential"),
    ],
)
def test_auto_goes_by_device_agent_width_and_memory(preset, runs, cards, gigabytes, engine):
    hardware = Hardware((Card(),) * cards or tuple(jax.devices()), gigabytes * GIGABYTE)

    assert hardware.engine(load_config(preset), runs) == engine


def test_a_card_without_statistics_gets_a_modest_plan(monkeypatch, capsys):
    monkeypatch.setattr(jax, "local_devices", lambda backend: [Card()])

    assert 0 < Hardware.for_config(load_config()).memory < 8 * GIGABYTE
    assert "training.memory_gb" in capsys.readouterr().err


def test_work_on_the_cpu_of_a_gpu_host_takes_the_cpus_code(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    mesh, seen = mesh_for(jax.devices("cpu"), 1), []
    jax.jit(over_runs(lambda x: seen.append(on_cpu()), mesh, per_run=1))(place(mesh, [0.0]))
    with Hardware.for_config(load_config(None, ["device=cpu"])).in_use():
        seen.append(on_cpu())

    assert [*seen, on_cpu()] == [True, True, False]


@pytest.mark.parametrize(("device", "warns"), [("auto", True), ("cpu", False)])
def test_a_gpu_that_jax_cannot_use_is_pointed_out(device, warns, tmp_path, monkeypatch, capsys):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: NVIDIA H100'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    announced_hardware(load_config(None, [f"device={device}"]))

    assert ("GPU that JAX cannot use" in capsys.readouterr().err) == warns


def test_the_whole_state_is_copied_to_the_host_only_for_a_checkpoint(tmp_path, monkeypatch):
    from brokerjax.runs.trainer import BatchTrainer

    keep, whole = BatchTrainer._keep, []

    def watched(self, batch):
        whole.append(batch.agent is not None)
        keep(self, batch)

    monkeypatch.setattr(BatchTrainer, "_keep", watched)
    brokerjax.train(SMALL, out=tmp_path)

    assert len(whole) > 3
    assert whole == [False] * (len(whole) - 1) + [True]
