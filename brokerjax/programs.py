"""Functions compiled ahead of their first call, whose traces a later process can reuse.

JAX's own cache spares a second run the compiler, but not the seconds that Python takes to trace.
"""

import hashlib
import os
import pickle
import re
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import jax

from brokerjax.game.parameters import GameParameters

_TRACED_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "distrax", "chex", "numpy")
_CPU_OPTIONS: dict[str, Any] = {
    # The highest level compiles a third longer for no faster code.
    "xla_backend_optimization_level": 2,
    # Devices that wait for each other would otherwise abort a process paused for 40 s.
    "xla_cpu_collective_call_warn_stuck_seconds": 10**8,
    "xla_cpu_collective_call_terminate_timeout_seconds": 10**9,
}

# Compiling releases Python's lock, so it can go on beside tracing and training.
background = ThreadPoolExecutor(max_workers=1)


class Prepared(NamedTuple):
    executable: Future[Any]
    result: Any  # its shapes


@cache
def _code_digest() -> str:
    digest = hashlib.sha256(repr([version(name) for name in _TRACED_LIBRARIES]).encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _runs_foreign_code(arguments: Any) -> bool:
    parts = jax.tree.leaves(arguments, is_leaf=lambda node: isinstance(node, GameParameters))
    return any(isinstance(part, GameParameters) and part.pieces for part in parts)


def _trace_file(identity: Hashable, arguments: Any) -> Path | None:
    """Named by all that tracing reads. A user's piece could change unseen, so it has none."""
    folder = os.environ.get("BROKERJAX_TRACE_DIR")
    if not folder or _runs_foreign_code(arguments):
        return None
    context = (_code_digest(), jax.default_backend(), sorted(jax.config.values.items()))
    description = re.sub(r" at 0x\w+", "", repr((identity, context)))
    return Path(folder, hashlib.sha256(description.encode()).hexdigest())


def _store(path: Path, content: bytes) -> None:
    unfinished = path.with_suffix(f".{os.getpid()}")
    with suppress(OSError):  # without a cache, the next run only starts later
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished.write_bytes(content)
        unfinished.replace(path)


def _stored_trace(
    path: Path, function: Callable[..., Any], leaves: list[Any], on_cpu: bool
) -> Callable[..., Any]:
    """`function` as the trace in `path`, which is made first if it is missing or damaged."""
    try:
        serialised, structure = pickle.loads(path.read_bytes())
    except (OSError, EOFError, pickle.UnpicklingError):
        traced = jax.jit(function)
        structure = jax.tree.structure(traced.eval_shape(*leaves))
        flat = jax.jit(lambda *leaves: jax.tree.leaves(traced(*leaves)))
        export = jax.export.export(flat, platforms=["cpu"] if on_cpu else None)
        serialised = export(*leaves).serialize()
        _store(path, pickle.dumps((serialised, structure)))
    exported = jax.export.deserialize(serialised)
    return lambda *leaves: jax.tree.unflatten(structure, exported.call(*leaves))


class Program:
    """Like `jax.jit(function)`. `constants` must describe all that the function closes over."""

    def __init__(self, function: Callable[..., Any], name: str, *constants: Hashable) -> None:
        self._function, self._name, self._constants = function, name, constants
        self._prepared: dict[Hashable, Prepared] = {}

    def prepare(self, *arguments: Any) -> Prepared:
        """Trace now and compile in the background. All but the first leaf may be mere shapes."""
        leaves, structure = jax.tree.flatten(arguments)
        on_cpu = all(device.platform == "cpu" for device in jax.device_put(leaves[0]).devices())
        types = [jax.typeof(leaf) for leaf in leaves]
        signature = (on_cpu, structure, *((t.shape, t.dtype.name, t.weak_type) for t in types))
        if signature not in self._prepared:

            def function(*leaves: Any) -> Any:
                return self._function(*jax.tree.unflatten(structure, leaves))

            path = _trace_file((self._name, self._constants, signature), arguments)
            traced = function if path is None else _stored_trace(path, function, leaves, on_cpu)
            traced.__name__ = self._name  # as JAX's logs and profiles show it
            lowered = jax.jit(traced).lower(*leaves)
            is_tuned = on_cpu and not jax.config.read("jax_disable_most_optimizations")
            executable = background.submit(lowered.compile, _CPU_OPTIONS if is_tuned else None)
            self._prepared[signature] = Prepared(executable, lowered.out_info)
        return self._prepared[signature]

    def __call__(self, *arguments: Any) -> Any:
        return self.prepare(*arguments).executable.result()(*jax.tree.leaves(arguments))
