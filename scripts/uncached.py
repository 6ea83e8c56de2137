"""Import this before JAX: the command line's settings, less its caches, which hide compile time."""

import os

from brokerjax.compute.process import configure_process

os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
os.environ["BROKERJAX_TRACE_DIR"] = ""
configure_process()
