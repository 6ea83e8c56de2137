"""Bringing what an earlier release stored up to today's format, as it is read."""

import json
import re
from functools import cache
from importlib.resources import files
from typing import Any

Document = dict[str, Any]
_OFFLINE_KEYS = {
    "critic_fit": "residual",
    "rounds": 50,
    "critic_steps": 1,
    "target_rate": 1.0,
    "critic_learning_rate_share": 1.0,
}
_OWN_OFFLINE_KEYS: Document = {
    "offline_td3": {"rounds": 25, "critic_steps": 2, "target_noise": 0.05},
    "cql": {"spread": 0.1},
}


@cache
def first_release() -> Document:
    """Its `presets` and its defaults for `agents`, by which a command finds what it began then."""
    return json.loads(files(__package__).joinpath("first_release.json").read_bytes())


def _config_from_1(config: Document) -> None:
    del config["training"]["fused"]
    if config["training"].get("unroll", 1) == 1:  # the default, which now goes by the device
        config["training"]["unroll"] = None
    config["training"] |= {"engine": "auto", "start_from": None}
    config["game"] = {"name": "broker", **config["game"]}
    if "network" in (agent := config["agent"]):
        agent |= {"optimiser": "adam", "adam_epsilon": 1e-8}
        agent["network"] |= {"splines": False, "actor_mlp_share": 0.1}
        agent["network"] |= {"orthogonal": False, "scale_inputs": True}
    if "average_shocks" in agent:  # an offline Q-learner
        agent |= _OFFLINE_KEYS | _OWN_OFFLINE_KEYS.get(agent["name"], {})


def _add_regret(record: Any) -> None:
    """Wherever an LQ loss stands. They are equal in the one game that there was."""
    for part in list(record.values() if isinstance(record, dict) else record):
        if isinstance(part, dict | list):
            _add_regret(part)
    if isinstance(record, dict):
        record |= {
            k.replace("lq_loss", "regret"): v for k, v in record.items() if k.endswith("lq_loss")
        }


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
    metrics["uses_hint"] = metrics["config"]["agent"].get("network", {}).get("urgency", False)
    metrics["started_from"] = None
    _add_regret(metrics)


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
        document |= {"engine": "sequential", "code": {}, "began_in_format": 1}
    elif name == "metrics.json":
        _metrics_from_1(document)
    elif name == "diagnosis.json":
        _diagnosis_from_1(document)
    elif name == "log.json":
        _add_regret(document)
    elif name == "sweep.json":
        document["began_in_format"] = 1
        for point in document["points"]:
            _config_from_1(point["config"])


_POLICY = r"^((?:best_policy\.)?)"
_RENAMED_FROM_1 = {
    r"\.weights\.Perceptron_0\.": ".time_weights.",
    r"\.urgency$": ".hints",
    r"\.adam\.(mu|nu)\.(\w+)$": r".optimiser.\2.1.0.\1",
    _POLICY + r"game\.parameters\.": r"\1game.",
    _POLICY + r"game\.informed_gains$": r"\1informed_gains",
    _POLICY + r"scales\.": r"\1encoder.scales.",
    _POLICY + r"(log_std|epsilon|perturbation)$": r"\1chooser.\2",
    _POLICY + r"(reward_scale|interval)$": r"\1critic.\2",
}


def arrays_from_1(stored: Document) -> Document:
    """A policy or a run's state under today's names, with an axis for its one action."""
    from brokerjax.games.linear import rule_of_gains

    arrays = {}
    for name, array in stored.items():
        if moment := re.fullmatch(r"(.*)\.adam\.mu\.(\w+)", name):
            arrays[f"{moment[1]}.optimiser.{moment[2]}.1.0.count"] = stored[
                f"{moment[1]}.adam.count"
            ]
        for old, new in _RENAMED_FROM_1.items():
            name = re.sub(old, new, name)
        stem, last = name.removesuffix(name.rpartition(".")[2]), name.rpartition(".")[2]
        if last == "gains":
            arrays[f"{stem}rule"] = rule_of_gains(array)
        elif last == "action_limit" and not stem.endswith("game."):
            arrays |= {f"{stem}bounds.low": -array[None], f"{stem}bounds.high": array[None]}
        elif name.endswith(("rows.actions", "weights.log_std", "copies.log_std")):
            arrays[name] = array[..., None]
        else:
            arrays[name] = array
    if "weights.log_std" in arrays or "best_policy.weights.log_std" in arrays:
        arrays |= {k: v[None] for k, v in arrays.items() if k.endswith("chooser.log_std")}
    return arrays
