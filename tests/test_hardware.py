"""What is decided from the devices at hand, with stand-ins for the GPUs."""

import errno
import fcntl
import os
from dataclasses import dataclass

import jax
import pytest
from support import SMALL

import brokerjax
from brokerjax.config.loading import load_config
from brokerjax.platforms import on_cpu
from brokerjax.runs import limits
from brokerjax.runs.hardware import GIGABYTE, Hardware, announced_hardware
from brokerjax.store.files import exclusive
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


@pytest.mark.parametrize(
    ("membership", "files", "variables"),
    [
        (
            "0::/job/step",
            {"job/memory.max": 2**30, "job/step/memory.max": "max", "job/cpu.max": "50000 100000"},
            {},
        ),
        (
            "4:memory:/job\n3:cpu,cpuacct:/job",
            {
                "memory/job/memory.limit_in_bytes": 2**30,
                "cpu,cpuacct/job/cpu.cfs_quota_us": 100_000,
                "cpu,cpuacct/job/cpu.cfs_period_us": 100_000,
            },
            {},
        ),
        ("", {}, {"SLURM_MEM_PER_NODE": "1024", "SLURM_CPUS_PER_TASK": "1"}),
        (
            "",
            {},
            {"SLURM_MEM_PER_CPU": "512", "SLURM_CPUS_ON_NODE": "2", "SLURM_CPUS_PER_TASK": "1"},
        ),
    ],
)
def test_limits_of_cgroups_and_slurm_are_seen(membership, files, variables, tmp_path, monkeypatch):
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(os, "environ", variables)

    assert (limits.usable_cores(), limits.usable_memory()) == (1, 2**30)


def test_a_disk_without_flock_is_refused_and_keeps_no_marker_that_blocks_it(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    with monkeypatch.context() as patch:
        patch.setattr(fcntl, "flock", unsupported)
        with pytest.raises(brokerjax.InputError, match="without flock"), exclusive(tmp_path):
            pass
    with exclusive(tmp_path):
        pass
