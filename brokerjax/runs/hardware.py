"""The devices that work runs on, and how much of it they can hold."""

import math
import os
import platform
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import jax

from brokerjax.compute.limits import JOBS_SHARING, usable_memory
from brokerjax.config.schema import Config
from brokerjax.errors import InputError
from brokerjax.game.dynamics import Dynamics
from brokerjax.runs.progress import announce
from brokerjax.settings import Record

GIGABYTE = 2**30
USABLE_SHARE = 0.6
_SMALL_CARD_GB = 8
# Paths scored at once: enough to fill a CPU's vector units, or to hide a GPU's launches.
_CPU_PATH_BLOCK, _GPU_PATH_BLOCK = 128, 65_536
_BYTES_A_SCORED_SHOCK = 4 * 3  # scoring keeps no episodes, only copies of their shocks
_GPU_UNROLL = 8


def _free_on_cards() -> float:
    """Bytes on the fullest visible card. JAX knows only its own use, so the driver is asked."""
    if not (lister := shutil.which("nvidia-smi")):
        return math.inf
    line = [lister, "--query-gpu=memory.free", "--format=csv,noheader,nounits"]
    line += [f"--id={cards}"] if (cards := os.environ.get("CUDA_VISIBLE_DEVICES")) else []
    printed = subprocess.run(line, capture_output=True, text=True, check=False).stdout
    sizes = [int(row) * 2**20 for row in printed.splitlines() if row.strip().isdigit()]
    return min(sizes, default=math.inf)


def _card_memory(device: jax.Device) -> float:
    # Some allocators, such as XLA_PYTHON_CLIENT_ALLOCATOR=platform, keep no statistics.
    statistics = device.memory_stats() or {}
    reachable = _free_on_cards() + statistics.get("pool_bytes", 0)  # its own pool is not lost to it
    if (memory := min(statistics.get("bytes_limit") or math.inf, reachable)) < math.inf:
        return float(memory)
    announce(
        f"The GPU's memory is unknown, so {_SMALL_CARD_GB} GB is assumed. Set training.memory_gb."
    )
    return _SMALL_CARD_GB * GIGABYTE


def _has_nvidia_card() -> bool:
    if not (lister := shutil.which("nvidia-smi")):
        return Path("/dev/nvidia0").exists()
    return b"GPU " in subprocess.run([lister, "-L"], capture_output=True, check=False).stdout


@dataclass(frozen=True)
class Hardware:
    devices: tuple[jax.Device, ...]
    memory: float  # usable bytes: the host's for CPUs, each card's for GPUs

    @classmethod
    def for_config(cls, config: Config) -> "Hardware":
        try:
            devices = jax.local_devices(backend=None if config.device == "auto" else config.device)
        except RuntimeError:
            raise InputError(
                f"device={config.device}, but JAX finds none. For a GPU install the `cuda` or "
                "`cuda12` extra and check the driver; otherwise set device=auto."
            ) from None
        if config.training.memory_gb is not None:
            return cls(tuple(devices), config.training.memory_gb * GIGABYTE)
        total = usable_memory() if devices[0].platform == "cpu" else _card_memory(devices[0])
        # Jobs that start together would each find it all free.
        return cls(tuple(devices), USABLE_SHARE * total / int(os.environ.get(JOBS_SHARING, "1")))

    @property
    def is_cpu(self) -> bool:
        return bool(self.devices[0].platform == "cpu")

    @property
    def description(self) -> str:
        return f"{len(self.devices)} × {self.devices[0].device_kind}"

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep a caller's precision and default device from changing results."""
        with jax.enable_x64(False), jax.default_device(self.devices[0]):
            yield

    def path_block(self, dynamics: Dynamics) -> int:
        """Paths to score at once; fewer on grids so fine that they would strain memory."""
        steps = dynamics.game.steps
        if self.is_cpu:
            return max(1, min(_CPU_PATH_BLOCK, _CPU_PATH_BLOCK * 5000 // steps))
        bytes_each = _BYTES_A_SCORED_SHOCK * max(dynamics.shocks, 1) * steps
        return max(1, min(_GPU_PATH_BLOCK, int(self.memory / 4 / bytes_each)))

    def unroll(self, config: Config) -> int:
        return config.training.unroll or (1 if self.is_cpu else _GPU_UNROLL)

    def environment(self) -> Record:
        packages = ("brokerjax", "jax", "jaxlib", "flax", "optax", "distrax", "numpy")
        return {
            "versions": {"python": platform.python_version(), **{p: version(p) for p in packages}},
            "device": self.devices[0].platform,
            "device_kind": self.devices[0].device_kind,
            "device_count": len(self.devices),
            "precision": {"simulator": "float32", "networks": "float32", "answer_key": "float64"},
        }


def announced_hardware(config: Config) -> Hardware:
    hardware = Hardware.for_config(config)
    announce(f"Device: {hardware.description}")
    if hardware.is_cpu and config.device == "auto" and _has_nvidia_card():
        announce(
            "Warning: this machine has a GPU that JAX cannot use, so the work runs on the CPU. "
            "Install the `cuda` or `cuda12` extra, and check the driver, CUDA_VISIBLE_DEVICES and "
            "JAX_PLATFORMS. device=gpu makes this an error, and device=cpu silences it."
        )
    return hardware
