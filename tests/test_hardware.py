"""What is decided from the devices at hand, with stand-ins for the GPUs."""

import errno
import fcntl
import math
import os
from dataclasses import dataclass

import jax
import pytest
from support import SMALL

import brokerjax
from brokerjax.compute import limits
from brokerjax.compute.devices import on_cpu
from brokerjax.compute.sharding import Spread
from brokerjax.runs.batches import bytes_taken, loop_for, usual_engine, within_memory
from brokerjax.runs.hardware import GIGABYTE, Hardware, announced_hardware
from brokerjax.runs.point import Point
from brokerjax.store.configs import load_config
from brokerjax.store.files import exclusive
from brokerjax.store.folder import RunPlan


@dataclass(frozen=True)
class Card:
    platform = "gpu"
    device_kind = "a card"

    def memory_stats(self):
        return None


@pytest.mark.parametrize(
    ("preset", "runs", "cards", "engine"),
    [
        ("default", 256, 1, "parallel"),
        ("td3", 5, 1, "parallel"),
        ("default", 2000, 1, "sequential"),
        ("default", 2000, 4, "parallel"),
        ("wide", 5, 1, "sequential"),
        ("lstm", 1, 1, "sequential"),
        ("market-making", 1, 1, "sequential"),
        ("execution", 1, 1, "parallel"),
        ("dqn", 1, 1, "sequential"),
        ("default", 1, 0, "sequential"),
    ],
)
def test_auto_goes_by_device_agent_and_width(preset, runs, cards, engine):
    hardware = Hardware((Card(),) * cards or tuple(jax.devices()), 48 * GIGABYTE)
    assert usual_engine(load_config(preset), runs, hardware) == engine


def test_what_does_not_fit_gives_up_the_parallel_engine_and_then_width(tmp_path):
    config, devices = load_config(SMALL, ["agent.paths=64"]), tuple(jax.devices())
    point = Point.checked(RunPlan(config, tmp_path))

    def loop(runs, engine, memory=math.inf):
        hardware = Hardware(devices, memory)
        return within_memory(loop_for(config, runs, engine, hardware), point, hardware)

    two, one = (bytes_taken(loop(runs, "sequential"), point) for runs in (2, 1))
    assert loop(2, "parallel").schedule.engine.name == "parallel"
    assert loop(2, "parallel", two) == loop(2, "sequential")
    assert loop(2, "sequential", two - 1) == loop(1, "sequential")
    assert one > 4 * 64 * 50 * 5  # a run holds at least its episodes' states
    with pytest.raises(brokerjax.InputError, match="One run needs about"):
        loop(1, "sequential", one - 1)


def test_a_card_without_statistics_gets_a_modest_plan(monkeypatch, capsys):
    monkeypatch.setattr(jax, "local_devices", lambda backend: [Card()])

    assert 0 < Hardware.for_config(load_config()).memory < 8 * GIGABYTE
    assert "training.memory_gb" in capsys.readouterr().err


def test_work_on_the_cpu_of_a_gpu_host_takes_the_cpus_code(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    spread, seen = Spread.over(jax.devices("cpu"), 1), []
    jax.jit(spread.mapped(lambda x: seen.append(on_cpu())))(spread.place([0.0]))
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

    def watched(self, batch, leaving_out=()):
        whole.append("agent" not in leaving_out)
        keep(self, batch, leaving_out)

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
