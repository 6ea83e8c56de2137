import os
from importlib.metadata import version

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    # Compiling takes most of the time, so tests and the commands they start share a cache.
    cache = config.rootpath / ".pytest_cache" / "user"
    os.environ["XDG_CACHE_HOME"] = str(cache)
    os.environ["XDG_STATE_HOME"] = str(cache / "state")
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(cache / "compiled")
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
    os.environ["JAX_PLATFORMS"] = "cpu"
    os.environ["JAX_NUM_CPU_DEVICES"] = "2"
    # Everything is compiled as a brief program is.
    hasty = " --xla_cpu_use_fusion_emitters=false" * version("jax").startswith("0.10.")
    os.environ["XLA_FLAGS"] = f"--xla_backend_optimization_level=1{hasty}"


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The folder of a small finished run. Copy it before changing it."""
    from support import SMALL

    import brokerjax

    out = tmp_path_factory.mktemp("trained")
    brokerjax.train(SMALL, out=out)
    return out
