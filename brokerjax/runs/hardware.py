"""The devices that work runs on, and how much of it they can hold."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import psutil
from jax.sharding import Mesh

from brokerjax.errors import InputError
from brokerjax.runs.config import Config
from brokerjax.runs.progress import announce
from brokerjax.training.sharding import mesh_for

GIGABYTE = 2**30
_USABLE_SHARE = 0.6
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
# On a CPU, wider batches fall out of the cache and gain nothing.
_CPU_RUNS_PER_DEVICE = 16
_CPU_TEAMS = (1, 2, 4)
# Paths scored at once: enough to fill a CPU's vector units, or to hide a GPU's launches.
_CPU_PATH_BLOCK, _GPU_PATH_BLOCK = 64, 65_536
_BYTES_A_SCORED_STEP = 4 * 32


def _host_memory() -> int:
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    physical = psutil.virtual_memory().total
    return physical if limit == "max" else min(physical, int(limit))


@dataclass(frozen=True)
class Hardware:
    devices: tuple[Any, ...]
    memory: float  # usable bytes: the host's for CPUs, each card's for GPUs

    @classmethod
    def for_config(cls, config: Config) -> "Hardware":
        try:
            devices = jax.local_devices(backend=None if config.device == "auto" else config.device)
        except RuntimeError:
            raise InputError(
                f"device={config.device}, but JAX finds none. For a GPU install the `cuda` "
                "extra and check the driver; otherwise set device=auto."
            ) from None
        if config.training.memory_gb is not None:
            return cls(tuple(devices), config.training.memory_gb * GIGABYTE)
        on_cpu = devices[0].platform == "cpu"
        total = _host_memory() if on_cpu else devices[0].memory_stats()["bytes_limit"]
        return cls(tuple(devices), _USABLE_SHARE * total)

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

    def path_block(self, steps: int) -> int:
        """Paths to score at once; fewer on grids so fine that they would strain memory."""
        if self.is_cpu:
            return max(1, min(_CPU_PATH_BLOCK, _CPU_PATH_BLOCK * 5000 // steps))
        return max(1, min(_GPU_PATH_BLOCK, int(self.memory / 2 / (_BYTES_A_SCORED_STEP * steps))))

    def scoring_bytes(self, config: Config, paths: int) -> int:
        steps = config.game.steps
        return _BYTES_A_SCORED_STEP * steps * min(paths, self.path_block(steps))

    def run_bytes(self, config: Config) -> int:
        """A generous estimate of the memory that one run takes while it trains."""
        training = 4 * config.agent.working_floats(config.training_game.steps)
        return training + self.scoring_bytes(config, config.evaluation.validation_paths)

    def _runs_that_fit(self, bytes_each: int) -> int:
        return int(self.memory // bytes_each) * (1 if self.is_cpu else len(self.devices))

    def training_batch(self, config: Config) -> int:
        """The most runs to train at once. Refuses a config of which not even one fits."""
        needed = self.run_bytes(config)
        fit = self._runs_that_fit(needed)
        if not fit:
            raise InputError(
                f"One run needs about {needed / GIGABYTE:.3g} GB, and the limit here is "
                f"{self.memory / GIGABYTE:.3g} GB (training.memory_gb, by default "
                f"{_USABLE_SHARE:.0%} of the device). Lower agent.paths, game.steps or "
                "agent.network.hidden."
            )
        if not self.is_cpu:
            return fit
        # Equal shares, because padding a batch would take memory too.
        whole_rounds = fit - fit % len(self.devices) or fit
        return min(whole_rounds, _CPU_RUNS_PER_DEVICE * len(self.devices))

    def training_mesh(self, config: Config, runs: int) -> Mesh:
        """Where runs are too few to keep every core busy, cores team up on their minibatches."""
        divisible = config.agent.divisible_share(config.training_game.steps) if self.is_cpu else 0
        # Every member of a team holds the whole run.
        largest = min(len(self.devices), self._runs_that_fit(self.run_bytes(config)) // runs)

        def duration(team: int) -> float:
            return -(-runs // (len(self.devices) // team)) * (1 - divisible + divisible / team)

        team = min((t for t in _CPU_TEAMS if t <= largest), key=duration, default=1)
        return mesh_for(self.devices, runs, team)

    def scoring_layout(self, config: Config, paths: int, policies: int) -> tuple[Mesh, int]:
        """A mesh whose teams divide the paths, and the most policies to score on it at once.

        A CPU device takes one policy, so batching changes no bit.
        """
        fit = max(1, self._runs_that_fit(self.scoring_bytes(config, paths)))
        if not self.is_cpu:
            return mesh_for(self.devices, min(fit, policies)), min(fit, policies)
        devices, blocks = self.devices[:fit], -(-paths // self.path_block(config.game.steps))
        team = min(len(devices), blocks)
        at_once = min(len(devices) // team, policies)
        return mesh_for(devices, at_once, team), at_once

    def environment(self) -> dict[str, Any]:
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
    return hardware
