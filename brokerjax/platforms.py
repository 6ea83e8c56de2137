"""Which kind of device the code being traced will run on."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import jax

from brokerjax import user_code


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
def in_float64() -> Iterator[None]:
    """JAX remembers a NumPy constant in the precision that it first traced it in, as a user's
    code may have one, and then fails in the other. So it is made to forget."""
    forget = jax.clear_caches if user_code.is_in_use() else lambda: None
    forget()
    try:
        with jax.enable_x64(True):
            yield
    finally:
        forget()


def on_host() -> AbstractContextManager[None]:
    """For long chains of tiny operations, which a GPU would launch one by one."""
    has_cpu = "cpu" in (jax.config.values["jax_platforms"] or "cpu").split(",")
    return jax.default_device(jax.local_devices(backend="cpu" if has_cpu else None)[0])
