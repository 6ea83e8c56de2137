"""Process-wide JAX settings, for processes that are ours. The Python calls leave them alone."""

import gc
import os

from brokerjax.compute.caches import default_folder
from brokerjax.compute.limits import allow_most_files, usable_cores


def configure_process() -> None:
    """Call before JAX is imported, which is when it reads these. The user's own values win."""
    # Workers that share a GPU must not each claim most of its memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    # XLA cannot spread operations this small over cores, so each core becomes a device.
    if "host_platform_device_count" not in os.environ.get("XLA_FLAGS", ""):
        os.environ.setdefault("JAX_NUM_CPU_DEVICES", str(usable_cores()))
    # The answer key is solved on the CPU, even on a host that is set up for its GPUs alone.
    if (platforms := os.environ.get("JAX_PLATFORMS")) and "cpu" not in platforms.split(","):
        os.environ["JAX_PLATFORMS"] = f"{platforms},cpu"
    # Whoever can write to this cache can run code as the user, so it is never shared.
    os.environ.setdefault("BROKERJAX_TRACE_DIR", str(default_folder("traced")))
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(default_folder("compiled")))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
    allow_most_files()
    # Importing and tracing make millions of objects that last, which are not worth searching.
    gc.set_threshold(200_000)
