"""Functions compiled ahead of their first call, whose traces a later process can reuse.

JAX's own cache spares a second run the compiler, but not the seconds that Python takes to trace.
"""

import hashlib
import os
import re
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jax

from brokerjax import caches, user_code
from brokerjax.platforms import on_cpu

_TRACED_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "distrax", "chex", "numpy")
_CPU_OPTIONS: dict[str, Any] = {
    # On JAX 0.10 the matrix library's sums over short axes are far slower than XLA's own.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    # Devices that wait for each other would otherwise abort a process paused for 40 s.
    "xla_cpu_collective_call_warn_stuck_seconds": 10**8,
    "xla_cpu_collective_call_terminate_timeout_seconds": 10**9,
}
# The older code generator, which JAX 0.11 dropped, takes half the time but vectorises less.
_HASTY_OPTIONS = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}
# How hard the CPU's compiler tries. Level 3 would take a third longer for no faster code, and at
# level 0 the older generator miscompiles SAC's update.
Tuning = Literal["some", "full"]
_TUNINGS: dict[Tuning, dict[str, Any]] = {
    "some": {"xla_backend_optimization_level": 1, **_HASTY_OPTIONS},
    "full": {"xla_backend_optimization_level": 2},
}
_GPU_OPTIONS: dict[str, Any] = {
    "xla_gpu_deterministic_ops": True,
    # With determinism asked for, XLA cannot compile Triton's products for a card that is absent.
    "xla_gpu_enable_triton_gemm": False,
}

# Compiling releases Python's lock, so it can go on beside tracing and training.
background = ThreadPoolExecutor(max_workers=2)


class Prepared(NamedTuple):
    executable: Future[Any]
    result: Any  # its shapes


@cache
def _code_digest() -> str:
    digest = hashlib.sha256(repr([version(name) for name in _TRACED_LIBRARIES]).encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _trace_file(identity: Hashable) -> Path | None:
    """Named by all that tracing reads. Others' code could change unseen, so it has none."""
    folder = os.environ.get("BROKERJAX_TRACE_DIR")
    if not folder or user_code.is_in_use():
        return None
    context = (_code_digest(), sorted(jax.config.values.items()))
    description = re.sub(r" at 0x\w+", "", repr((identity, context)))
    return Path(folder, hashlib.sha256(description.encode()).hexdigest())


def _stored_trace(
    path: Path, function: Callable[..., Any], leaves: list[Any], is_cpu: bool
) -> Callable[..., Any]:
    """`function` as the trace in `path`, which is made first if it is missing or damaged."""
    if (serialised := caches.read_trace(path)) is None:
        export = jax.export.export(jax.jit(function), platforms=["cpu"] if is_cpu else None)
        serialised = bytes(export(*leaves).serialize())
        caches.write_trace(path, serialised)
    exported = jax.export.deserialize(bytearray(serialised))
    return lambda *leaves: exported.call(*leaves)


def _is_for_cpu(leaf: Any) -> bool:
    if (sharding := getattr(leaf, "sharding", None)) is None:
        return on_cpu()
    return all(device.platform == "cpu" for device in sharding.device_set)


class Program:
    """Like `jax.jit(function)`. `constants` must describe all that the function closes over.

    It must return plain tuples, lists and dictionaries, which are all that a trace can hold.
    With less `tuning` it compiles sooner and runs slower.
    """

    def __init__(
        self, function: Callable[..., Any], name: str, *constants: Hashable, tuning: Tuning = "full"
    ) -> None:
        self._function, self._name, self._constants = function, name, constants
        self._tuning = tuning
        self._prepared: dict[Hashable, Prepared] = {}

    def prepare(self, *arguments: Any) -> Prepared:
        """Trace now and compile in the background. The arguments may be mere shapes."""
        leaves, structure = jax.tree.flatten(arguments)
        is_cpu, types = _is_for_cpu(leaves[0]), [jax.typeof(leaf) for leaf in leaves]
        signature = (is_cpu, structure, *((t.shape, t.dtype.name, t.weak_type) for t in types))
        if signature not in self._prepared:
            caches.look_after_compiled()

            def function(*leaves: Any) -> Any:
                return self._function(*jax.tree.unflatten(structure, leaves))

            path = _trace_file((self._name, self._constants, signature))
            traced = function if path is None else _stored_trace(path, function, leaves, is_cpu)
            traced.__name__ = self._name  # as JAX's logs and profiles show it
            lowered = jax.jit(traced).lower(*leaves)
            options = _CPU_OPTIONS | _TUNINGS[self._tuning] if is_cpu else _GPU_OPTIONS
            executable = background.submit(lowered.compile, options)
            self._prepared[signature] = Prepared(executable, lowered.out_info)
        return self._prepared[signature]

    def __call__(self, *arguments: Any) -> Any:
        return self.prepare(*arguments).executable.result()(*jax.tree.leaves(arguments))
