"""Bringing what an earlier release stored up to today's format, as it is read."""

from typing import Any

Document = dict[str, Any]


def _config_from_1(config: Document) -> None:
    del config["training"]["fused"]
    config["training"]["engine"] = "auto"


def _metrics_from_1(metrics: Document) -> None:
    """Every stored figure stays. The summary's intervals take in the error of the paths."""
    from brokerjax.evaluation.statistics import summarise_measure  # SciPy is slow to import

    for run in metrics["runs"]:
        run |= {"engine": "sequential", "fallbacks": 0, "scored_in_format": 1}
    tests = [run["test"] for run in metrics["runs"] if run["status"] == "done"]
    learns = any(run["transitions"] for run in metrics["runs"])
    for name, described in metrics["summary"].items():
        if isinstance(described, dict):
            described["ci95_over_seeds"] = described["ci95"]
            if tests and name in tests[0]:
                described["ci95"] = summarise_measure(tests, name, learns)["ci95"]


def _diagnosis_from_1(diagnosis: Document) -> None:
    """The empty critic ties every centred pair, and prefers the policy's own action."""
    from brokerjax.evaluation.verdict import verdict

    runs = diagnosis["runs"]
    for found, seeds in [(diagnosis, runs), *((run, [run]) for run in runs)]:
        truths = [truth for run in seeds for truth in run["pairs"]["one_sided"]["monte_carlo"]]
        ranking = found["ranking"]
        ranking["one_sided"]["accuracy_without_critic"] = sum(t < 0 for t in truths) / len(truths)
        ranking["centred"]["accuracy_without_critic"] = 0.5
        found |= verdict(ranking["centred"])


def from_1(name: str, document: Document) -> None:
    """Change the JSON document of the file `name` in place."""
    if "config" in document:
        _config_from_1(document["config"])
    if name == "config.json":
        document |= {"engine": "sequential", "code": {}}
    elif name == "metrics.json":
        _metrics_from_1(document)
    elif name == "diagnosis.json":
        _diagnosis_from_1(document)
    elif name == "sweep.json":
        for point in document["points"]:
            _config_from_1(point["config"])
