"""Functions compiled ahead of their first call, whose traces a later process can reuse.

JAX's own cache spares a second run the compiler, but not the seconds that Python takes to trace.
"""

import hashlib
import os
import pickle
import re
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import numpy as np

from brokerjax import user_code
from brokerjax.compute import caches
from brokerjax.compute.devices import in_float64, on_cpu, on_host
from brokerjax.compute.sharding import Spread
from brokerjax.settings import PyTree

Result = TypeVar("Result")
Options = dict[str, Any]

_TRACED_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "distrax", "chex", "numpy")
_CPU_OPTIONS: Options = {
    "xla_backend_optimization_level": 2,  # level 3 takes a third longer, for no faster code
    # On JAX 0.10 the matrix library's sums over short axes are far slower than XLA's own.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    # Devices that wait for each other would otherwise abort a process paused for 40 s.
    "xla_cpu_collective_call_warn_stuck_seconds": 10**8,
    "xla_cpu_collective_call_terminate_timeout_seconds": 10**9,
}
# The older code generator, which JAX 0.11 dropped, takes half the time but vectorises less. At
# level 0 it miscompiles SAC's update.
_BRIEF_CPU_OPTIONS: Options = _CPU_OPTIONS | {"xla_backend_optimization_level": 1}
if jax.__version_info__ < (0, 11):
    _BRIEF_CPU_OPTIONS["xla_cpu_use_fusion_emitters"] = False
_GPU_OPTIONS: Options = {
    "xla_gpu_deterministic_ops": True,
    # With determinism asked for, XLA cannot compile Triton's products for a card that is absent.
    "xla_gpu_enable_triton_gemm": False,
}

# Compiling releases Python's lock, so it can go on beside tracing and training.
_background = ThreadPoolExecutor(max_workers=2)


class Prepared(NamedTuple):
    executable: Future[jax.stages.Compiled]
    result: PyTree  # its shapes

    @property
    def bytes(self) -> int:
        """The memory that a call takes on each device, by the compiler's own analysis."""
        sizes = self.executable.result().memory_analysis()
        assert sizes is not None
        return sizes.temp_size_in_bytes + sizes.argument_size_in_bytes + sizes.output_size_in_bytes


@cache
def code_digest() -> str:
    """Of this package and the libraries that tracing goes through."""
    digest = hashlib.sha256(repr([version(name) for name in _TRACED_LIBRARIES]).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _trace_file(identity: Hashable) -> Path | None:
    """Its name covers all that tracing reads. Users' code could change unseen, so it gets none."""
    folder = os.environ.get("BROKERJAX_TRACE_DIR")
    if not folder or user_code.is_in_use():
        return None
    context = (code_digest(), sorted(jax.config.values.items()))
    description = re.sub(r" at 0x\w+", "", repr((identity, context)))
    return Path(folder, hashlib.sha256(description.encode()).hexdigest())


@dataclass
class Program(Generic[Result]):
    """Like `jax.jit(partial(function, *constants))`. Make one with `program`."""

    function: Callable[..., Result]
    constants: tuple[Hashable, ...]
    spread: Spread | None = None
    brief: bool = False
    _prepared: dict[Hashable, Prepared] = field(default_factory=dict)

    def _trace(
        self, structure: PyTree, leaves: list[PyTree], path: Path | None, is_cpu: bool
    ) -> tuple[jax.stages.Lowered, PyTree]:
        """As a function from leaves to leaves, and the structure of its result."""
        bound, results = partial(self.function, *self.constants), []
        whole = bound if self.spread is None else self.spread.mapped(bound)

        def flat(*leaves: PyTree) -> list[jax.Array]:
            found, shape = jax.tree.flatten(whole(*jax.tree.unflatten(structure, leaves)))
            results.append(shape)
            return found

        traced: Callable[..., PyTree] = flat
        if path is not None:
            if (stored := caches.read_entry(path)) is None:
                export = jax.export.export(jax.jit(flat), platforms=["cpu"] if is_cpu else None)
                stored = pickle.dumps((export(*leaves).serialize(), results[0]))
                caches.write_entry(path, stored)
            serialised, *results = pickle.loads(stored)
            traced = partial(jax.export.deserialize(serialised).call)
        traced.__name__ = self.function.__name__  # as JAX's logs and profiles show it
        return jax.jit(traced).lower(*leaves), results[0]

    def prepare(self, *arguments: PyTree) -> Prepared:
        """Trace now and compile in the background. The arguments may be mere shapes."""
        is_cpu = on_cpu() if self.spread is None else self.spread.is_cpu
        leaves, structure = jax.tree.flatten(arguments)
        types = ((t.shape, t.dtype.name, t.weak_type) for t in map(jax.typeof, leaves))
        if (signature := (is_cpu, structure, *types)) not in self._prepared:
            caches.look_after_compiled()
            name = (self.function.__module__, self.function.__qualname__)
            path = _trace_file((name, self.constants, self.spread, signature))
            if self.spread is not None:
                leaves = jax.tree.leaves(self.spread.stand_ins(arguments))
            lowered, result = self._trace(structure, leaves, path, is_cpu)
            options = _BRIEF_CPU_OPTIONS if self.brief else _CPU_OPTIONS
            executable = _background.submit(lowered.compile, options if is_cpu else _GPU_OPTIONS)
            self._prepared[signature] = Prepared(executable, result.unflatten(lowered.out_info))
        return self._prepared[signature]

    def __call__(self, *arguments: PyTree) -> Result:
        executable, result = self.prepare(*arguments)
        # XLA returns an empty array unsharded, and would then refuse it as an argument.
        leaves = (x if np.size(x) else np.asarray(x) for x in jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(result), executable.result()(*leaves))


class _HostProgram(Program[Result]):
    def prepare(self, *arguments: PyTree) -> Prepared:
        with in_float64(), on_host():
            return super().prepare(*jax.tree.map(np.asarray, arguments))

    def __call__(self, *arguments: PyTree) -> Result:
        with in_float64(), on_host():
            return jax.device_get(super().__call__(*jax.tree.map(np.asarray, arguments)))


@lru_cache(maxsize=64)
def program(
    function: Callable[..., Result],
    *constants: Hashable,
    spread: Spread | None = None,
    brief: bool = False,
) -> Program[Result]:
    """A `brief` program runs for less time than it compiles, so the compiler tries less hard.

    A stored trace is known by the function's name and arguments, so it may close over nothing.
    """
    assert function.__closure__ is None and "<" not in function.__qualname__
    return Program(function, constants, spread, brief)


@cache
def on_host_in_float64(function: Callable[..., Result], *constants: Hashable) -> Program[Result]:
    """Its results are NumPy's: outside `jax.enable_x64`, JAX would truncate its own to float32."""
    return _HostProgram(program(function).function, constants, brief=True)


def forget_programs() -> None:
    program.cache_clear()
    on_host_in_float64.cache_clear()
