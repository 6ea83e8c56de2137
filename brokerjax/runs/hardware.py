"""The devices that work runs on, and how much of it they can hold."""

import platform
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
from jax.sharding import Mesh

from brokerjax.config.schema import Config, EngineName
from brokerjax.errors import InputError
from brokerjax.evaluation.paths import Paths
from brokerjax.exact.answers import LinearAnswer
from brokerjax.exact.solution import problem_of
from brokerjax.games.base import Game
from brokerjax.programs import Tuning
from brokerjax.runs.limits import usable_memory
from brokerjax.runs.progress import announce
from brokerjax.training.sharding import mesh_for

GIGABYTE = 2**30
USABLE_SHARE = 0.6
_SMALL_CARD_GB = 8
# On a CPU, wider batches fall out of the cache and gain nothing.
_CPU_RUNS_PER_DEVICE = 16
_CPU_TEAMS = (1, 2, 4)
_TEAM_EFFICIENCY = 0.75  # exchanging gradients takes the rest of what dividing them saves
_CPU_POLICIES_AT_ONCE = 16
_BRIEF_TRANSITIONS = 4_000_000
# Paths scored at once: enough to fill a CPU's vector units, or to hide a GPU's launches.
_CPU_PATH_BLOCK, _GPU_PATH_BLOCK = 128, 65_536
_BYTES_A_SCORED_SHOCK = 4 * 3  # scoring keeps no episodes, only copies of their shocks
# Wider batches fill a card at every step, so Newton's extra arithmetic would no longer be free.
# Estimated, not measured: see docs/gpu.md.
_MOST_PARALLEL_PATHS = 2048
_LARGEST_PARALLEL_GAME = 1.5
_GPU_UNROLL = 8


def _relative_size(game: Game) -> float:
    """Agents count their memory for a game with six variables and actions in all."""
    return max(1, (len(game.state_names) + len(game.action_names)) / 6)


def _card_memory(device: Any) -> int:
    # Some allocators, such as XLA_PYTHON_CLIENT_ALLOCATOR=platform, keep no statistics.
    if limit := (device.memory_stats() or {}).get("bytes_limit"):
        return int(limit)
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
    devices: tuple[Any, ...]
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
        return cls(tuple(devices), USABLE_SHARE * total)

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

    def path_block(self, game: Game) -> int:
        """Paths to score at once; fewer on grids so fine that they would strain memory."""
        if self.is_cpu:
            return max(1, min(_CPU_PATH_BLOCK, _CPU_PATH_BLOCK * 5000 // game.steps))
        bytes_each = _BYTES_A_SCORED_SHOCK * max(game.shocks, 1) * game.steps
        return max(1, min(_GPU_PATH_BLOCK, int(self.memory / 4 / bytes_each)))

    def unroll(self, config: Config) -> int:
        return config.training.unroll or (1 if self.is_cpu else _GPU_UNROLL)

    def engine(self, config: Config, runs: int) -> EngineName:
        """What `training.engine` comes to for a batch of that many runs."""
        if config.training.engine != "auto":
            return config.training.engine
        paths, runs_each = config.agent.smooth_paths, -(-runs // len(self.devices))
        if self.is_cpu or paths is None or paths * runs_each > _MOST_PARALLEL_PATHS:
            return "sequential"
        # Elsewhere a step may jump, and Newton's method would fail before falling back.
        is_linear = isinstance(problem_of(config.game.simplified()).answer, LinearAnswer)
        if not is_linear or _relative_size(config.game) > _LARGEST_PARALLEL_GAME:
            return "sequential"
        fits = runs_each * self.run_bytes(config, "parallel") <= self.memory
        return "parallel" if fits else "sequential"

    def tuning(self, config: Config, runs: int) -> Tuning:
        """Less for a batch that trains in about the time that it takes to compile."""
        transitions = config.training.transitions * -(-runs // len(self.devices))
        return "some" if config.agent.is_light and transitions <= _BRIEF_TRANSITIONS else "full"

    def _shock_bytes(self, config: Config, paths: int) -> int:
        steps = config.game.steps
        block = min(paths, self.path_block(config.game))
        return _BYTES_A_SCORED_SHOCK * config.game.shocks * steps * block

    def scoring_bytes(
        self, config: Config, paths: int, policies: int = 1, shifted: bool = False
    ) -> int:
        """On one device. Its policies share their shocks, unless each market shifts them."""
        steps, shocks = config.game.steps, self._shock_bytes(config, paths)
        # One step's activations for each path, and tables over all steps.
        floats = config.agent.acting_floats * _relative_size(config.game) ** 2
        own = int(4 * floats * (min(paths, self.path_block(config.game)) + steps))
        return shocks + policies * (own + shifted * shocks)

    def run_bytes(self, config: Config, engine: EngineName | None = None) -> int:
        """A generous estimate of the memory that one run takes while it trains."""
        steps, size = config.training_game.steps, _relative_size(config.game)
        training = int(4 * config.agent.working_floats(steps) * size)
        if (engine or config.training.engine) == "parallel":
            training += int(4 * config.agent.newton_floats(steps) * size**2)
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
                f"{USABLE_SHARE:.0%} of the device). Lower agent.paths, game.steps or "
                "agent.network.hidden."
            )
        if not self.is_cpu:
            return fit
        # Equal shares, because padding a batch would take memory too.
        whole_rounds = fit - fit % len(self.devices) or fit
        return min(whole_rounds, _CPU_RUNS_PER_DEVICE * len(self.devices))

    def divisible_share(self, config: Config) -> float:
        """The share of training that is on minibatches large enough for cores to divide."""
        return config.agent.divisible_share(config.training_game.steps) if self.is_cpu else 0

    def training_mesh(self, config: Config, runs: int) -> Mesh:
        """Where runs are too few to keep every core busy, cores team up on their minibatches."""
        divisible = _TEAM_EFFICIENCY * self.divisible_share(config)
        # Every member of a team holds the whole run.
        largest = min(len(self.devices), self._runs_that_fit(self.run_bytes(config)) // runs)

        def duration(team: int) -> float:
            return -(-runs // (len(self.devices) // team)) * (1 - divisible + divisible / team)

        team = min((t for t in _CPU_TEAMS if t <= largest), key=duration, default=1)
        return mesh_for(self.devices, runs, team)

    def scoring_layout(self, config: Config, paths: Paths, policies: int) -> tuple[Mesh, int]:
        """A mesh whose teams divide the paths, and the most policies to score on it at once.

        A CPU has places for the same number whatever it is asked, so that one program serves.
        """
        shared, one = (
            self.scoring_bytes(config, paths.total, n, bool(paths.plain)) for n in (0, 1)
        )
        if not self.is_cpu:
            fit = max(1, int((self.memory - shared) // (one - shared))) * len(self.devices)
            return mesh_for(self.devices, min(fit, policies)), min(fit, policies)
        fit = max(1, self._runs_that_fit(one))
        devices, blocks = self.devices[:fit], -(-paths.total // paths.block)
        team = min(len(devices), blocks)
        mesh = mesh_for(devices, min(len(devices) // team, policies), team)
        if len(config.seeds) == 1 and policies <= 2:  # that program compiles sooner
            return mesh, mesh.shape["runs"]
        return mesh, mesh.shape["runs"] * min(_CPU_POLICIES_AT_ONCE, fit // mesh.size)

    def diagnosis_mesh(self, policies: int) -> Mesh:
        """A CPU's cores divide each policy's states between them."""
        team = max(t for t in _CPU_TEAMS if t <= len(self.devices)) if self.is_cpu else 1
        return mesh_for(self.devices, policies, team)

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
    if hardware.is_cpu and config.device == "auto" and _has_nvidia_card():
        announce(
            "Warning: this machine has a GPU that JAX cannot use, so the work runs on the CPU. "
            "Install the `cuda` or `cuda12` extra, and check the driver, CUDA_VISIBLE_DEVICES and "
            "JAX_PLATFORMS. device=gpu makes this an error, and device=cpu silences it."
        )
    return hardware
