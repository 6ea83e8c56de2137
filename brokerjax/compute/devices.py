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
    """The precision to ask of matrix products, so that they keep all of float32's digits.

    A GPU would otherwise round to three digits, which erases the small differences that a critic
    is read by. A CPU never rounds, and runs up to ten times slower if it is asked not to.
    """
    return "default" if on_cpu() else "highest"


@contextmanager
def in_float64() -> Iterator[None]:
    """Turn float64 on.

    JAX caches a NumPy constant in the precision in which it first met it, and then fails in the
    other. A user's code may hold such a constant, so the caches are cleared on the way in and out.
    """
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
