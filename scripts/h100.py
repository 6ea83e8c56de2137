"""Compiling for H100 cards that are not there, and counting what a compiled program launches.

It needs the `cuda` extra but no driver. Import this before JAX.
"""

import os
import re
from typing import Any

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"

MEMORY_BYTES = 84_929_347_584
# NVIDIA's figures for the SXM5 card, in the form of XLA's GpuTargetConfigProto.
_CARD = {
    "cuda_compute_capability": "{ major: 9 }",
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "shared_memory_per_block": 48 * 1024,
    "shared_memory_per_block_optin": 227 * 1024,
    "shared_memory_per_core": 228 * 1024,
    "registers_per_core_limit": 2**16,
    "registers_per_block_limit": 2**16,
    "memory_bandwidth": 3_352_320_000_000,
    "l2_cache_size": 50 * 2**20,
    "device_memory_size": MEMORY_BYTES,
}
_BOOKKEEPING = ("parameter", "constant", "tuple", "get-tuple-element", "bitcast", "opt-barrier")
_COMPUTATION = re.compile(r"^(ENTRY )?%?([\w.-]+) \([^\n]*\{\n(.*?)^\}", re.M | re.S)
_OPERATION = re.compile(r" = .*? ([a-z][a-z-]*)\(")


def cards(count: int) -> tuple[Any, ...]:
    from jax.experimental import topologies

    card = " ".join(f"{key}: {value}" for key, value in _CARD.items())
    target = (
        'platform_name: "CUDA" device_description_str: "NVIDIA H100 80GB HBM3" '
        "runtime_version { major: 13 } dnn_version_info { major: 9 minor: 12 } "
        f"gpu_device_info {{ {card} }}"
    )
    layout = {"topology": f"1x1x{count}", "target_config": target}
    return tuple(topologies.get_topology_desc("h100", "cuda", **layout).devices)


class Launches:
    """The kernels and copies in compiled HLO text, with loops multiplied out.

    The program's own outer loop, if its length is open, is taken once. Any other open loop is
    taken `open_trips` times.
    """

    def __init__(self, text: str, open_trips: int) -> None:
        found = _COMPUTATION.findall(text)
        self._lines = {name: body.splitlines() for _, name, body in found}
        self._entry = next(name for is_entry, name, _ in found if is_entry)
        self._open_trips = open_trips

    def count(self, validating: bool = False) -> int:
        """Without validation, and with it. The agent's own branches take their cheapest side."""
        return self._count(self._entry, 0, validating)

    def _count(self, name: str, depth: int, validating: bool) -> int:
        total = 0
        for line in self._lines[name]:
            operation = match[1] if (match := _OPERATION.search(line)) else "constant"
            if operation == "while":
                known = re.search(r'known_trip_count":\{"n":"(\d+)', line)
                trips = int(known[1]) if known else self._open_trips if depth else 1
                (body,) = re.findall(r"body=%?([\w.-]+)", line)
                total += trips * self._count(body, depth + 1, validating)
            elif operation == "conditional":
                listed = "".join(re.findall(r"_computations?=(\{.*?\}|\S+)", line))
                costs = [self._count(n, depth, validating) for n in re.findall(r"[\w.-]+", listed)]
                total += max(costs) if validating and "_update_agent" not in line else min(costs)
            elif operation == "call":
                total += self._count(*re.findall(r"to_apply=%?([\w.-]+)", line), depth, validating)
            else:
                total += operation not in _BOOKKEEPING and not operation.endswith("-done")
        return total
