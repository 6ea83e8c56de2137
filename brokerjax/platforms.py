"""Which kind of device the code being traced will run on."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax


def on_cpu() -> bool:
    """Asks the mesh, then the default device: `jax.default_backend` knows of neither."""
    if (meshed := jax.sharding.get_abstract_mesh().abstract_device) is not None:
        return bool(meshed.device_kind == "cpu")
    chosen = jax.default_device.value or jax.default_backend()
    return getattr(chosen, "platform", chosen) == "cpu"


def full_precision() -> str:
    """A critic is read through differences of nearly equal values, which TF32 would erase.

    A CPU never rounds, and asking it not to makes products with a vector ten times slower.
    """
    return "default" if on_cpu() else "highest"


@contextmanager
def in_float64_on_cpu() -> Iterator[None]:
    """For long chains of tiny float64 operations, which a GPU would launch one by one."""
    has_cpu = "cpu" in (jax.config.values["jax_platforms"] or "cpu").split(",")
    device = jax.local_devices(backend="cpu" if has_cpu else None)[0]
    with jax.enable_x64(True), jax.default_device(device):
        yield
