"""Bringing what an earlier release stored up to today's format, as it is read."""

from typing import Any

Document = dict[str, Any]


def _config_from_1(config: Document) -> None:
    del config["training"]["fused"]
    config["training"]["engine"] = "auto"


def from_1(name: str, document: Document) -> None:
    """Change the JSON document of the file `name` in place."""
    if name in ("config.json", "metrics.json"):
        _config_from_1(document["config"])
    if name == "config.json":
        document["engine"] = "sequential"
    if name == "metrics.json":
        for run in document["runs"]:
            run |= {"engine": "sequential", "fallbacks": 0}
    if name == "sweep.json":
        for point in document["points"]:
            _config_from_1(point["config"])
