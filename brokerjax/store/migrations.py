"""Bringing what an earlier release stored up to today's format, as it is read."""

import re

from brokerjax.settings import PyTree, Record

FORMAT_VERSION = 3
_OFFLINE_KEYS = {
    "critic_fit": "residual",
    "rounds": 50,
    "critic_steps": 1,
    "target_rate": 1.0,
    "critic_learning_rate_share": 1.0,
}
_OWN_OFFLINE_KEYS: Record = {
    "offline_td3": {"rounds": 25, "critic_steps": 2, "target_noise": 0.05},
    "cql": {"spread": 0.1},
}


def _config_from_1(config: Record) -> None:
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


def _add_regret(record: PyTree) -> None:
    """Wherever an LQ loss stands. They are equal in the one game that there was."""
    for part in list(record.values() if isinstance(record, dict) else record):
        if isinstance(part, dict | list):
            _add_regret(part)
    if isinstance(record, dict):
        record |= {
            k.replace("lq_loss", "regret"): v for k, v in record.items() if k.endswith("lq_loss")
        }


def _metrics_from_1(metrics: Record) -> None:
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


def _diagnosis_from_1(diagnosis: Record) -> None:
    """The empty critic ties every centred pair, and prefers the policy's own action."""
    from brokerjax.evaluation.verdict import verdict

    runs = diagnosis["runs"]
    for found, seeds in [(diagnosis, runs), *((run, [run]) for run in runs)]:
        truths = [truth for run in seeds for truth in run["pairs"]["one_sided"]["monte_carlo"]]
        ranking = found["ranking"]
        ranking["one_sided"]["accuracy_without_critic"] = sum(t < 0 for t in truths) / len(truths)
        ranking["centred"]["accuracy_without_critic"] = 0.5
        found |= verdict(ranking["centred"])


def _configs(document: Record) -> list[Record]:
    return [own["config"] for own in (document, *document.get("points", ())) if "config" in own]


def _from_1(name: str, document: Record) -> None:
    for config in _configs(document):
        _config_from_1(config)
    if name == "config.json":
        document |= {"engine": "sequential", "code": {}}
    elif name == "metrics.json":
        _metrics_from_1(document)
    elif name == "diagnosis.json":
        _diagnosis_from_1(document)
    elif name == "log.json":
        _add_regret(document)


def _agent_from_2(agent: Record) -> None:
    """Families are known by their keys, since a user's agent may be built on any of them."""
    if "network" in agent:
        agent["network"] |= {"knots": 10, "critic_mlp_share": 0.1, "input_limit": None}
    if "adam_epsilon" in agent:
        is_a2c = "critic_memory" in agent and not {"clip_range", "max_kl"} & agent.keys()
        agent.setdefault("momentum", 0.0 if is_a2c else 0.9)
    if "shaping" in agent:
        agent |= {"lasting_noise_share": None, "tether": None}
    if agent["name"] == "apg":
        agent |= {"distribution": "deterministic", "exploration": 0.1}
        agent["final_exploration_share"] = 0.05


def _config_from_2(config: Record) -> None:
    game, training = config["game"], config["training"]
    config["evaluation"]["answer"] = "auto"
    if game["name"] in ("execution", "portfolio"):
        game["half_spread"] = None
    _agent_from_2(config["agent"])
    if "informed_fee" not in game:  # other games had the broker's keys, but could not change them
        for key in ("information", "books", "urgency", "fills", "midprice"):
            config["agent"].get("network", {}).pop(key, None)
    # Any game trained on any grid, and a run's later seeds must train as its first did.
    steps = training["steps"] or game["steps"]
    training["force_steps"] = steps != game["steps"] and (
        steps > game["steps"] or ":" in game["name"]
    )


def _metrics_from_2(metrics: Record) -> None:
    """Paths were not kept, so a gain's interval assumes that the two errors do not cancel."""
    from brokerjax.evaluation.gains import summarise_gains, unpaired_gains  # SciPy is slow

    if reference := metrics["reference"]:
        kind = "own" if reference["lq_loss"] is None else "riccati"
        is_solved = reference["value"] is not None
        reference |= {
            "answer": kind if is_solved else None,
            "value_error": 0.0 if is_solved else None,
        }
    rules = {"reference": metrics["reference"] or {}, **(metrics["baselines"] or {})}
    for run in metrics["runs"]:
        is_done = run["status"] == "done"
        run |= unpaired_gains(run["test"], rules if is_done else {})
        run |= {"cause": None if is_done else "Its weights or losses stopped being finite."}
    learns = any(run["transitions"] for run in metrics["runs"])
    metrics |= {"payoff_over": summarise_gains(metrics["runs"], learns), "answer_withheld": None}


def _from_2(name: str, document: Record) -> None:
    document.pop("began_in_format", None)
    for config in _configs(document):
        _config_from_2(config)
    if name == "metrics.json":
        _metrics_from_2(document)
    elif name == "config.json":
        document["exact_only"] = document["engine"] is not None
    if document.get("outline"):
        document["outline"]["actions_are_rates"] = False


def migrate_document(name: str, document: Record, version: int) -> None:
    """Change the JSON document of the file `name` in place."""
    for step in (_from_1, _from_2)[version - 1 :]:
        step(name, document)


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


def _arrays_from_1(stored: Record) -> Record:
    """Format 2 renamed most fields, and gave the one action an axis."""
    from brokerjax.game.linear import rule_of_gains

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


def migrate_arrays(stored: Record, version: int) -> Record:
    """A policy or a run's state under today's names."""
    stored = _arrays_from_1(stored) if version == 1 else stored
    return {re.sub(_POLICY + r"chooser\.", r"\1distribution.", k): v for k, v in stored.items()}
