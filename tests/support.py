"""What several test files share. Most use SMALL's shapes, so that they compile once."""

import json
import os
import subprocess
import sys
from pathlib import Path

import yaml

DATA = Path(__file__).parent / "data"
GOLDEN = json.loads((DATA / "golden.json").read_text())

SMALL = {
    "game.steps": 50,
    "agent.exploration": 0.2,
    "agent.paths": 4,
    "agent.minibatches": 5,
    "training.transitions": 240_000,
    "training.validations": 4,
    "evaluation.paths": 128,
    "evaluation.selection_paths": 128,
    "evaluation.validation_paths": 32,
    "seeds": 2,
}


def arguments(config):
    return [f"{key}={value}" for key, value in config.items()]


def start(*words, env=None, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "brokerjax", *map(str, words)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | (env or {}),
        **options,
    )


def command(*words, **options):
    process = start(*words, **options)
    out, err = process.communicate()
    return subprocess.CompletedProcess(words, process.returncode, out, err)


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def read_json(path):
    return strict_json(path.read_text())


def write_yaml(path, content):
    path.write_text(yaml.safe_dump(content, sort_keys=False))
    return path


def contents(folder):
    files = (p for p in folder.rglob("*") if p.is_file() and p.name != ".lock")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def follow(game, gains):
    """The unclipped policy gains[n]·x."""
    from brokerjax.game.linear import rule_of_gains
    from brokerjax.rollout.policy import LinearPolicy

    return LinearPolicy(rule_of_gains(gains), game.dt, game.state_names)


def prepared(game):
    from brokerjax.runs import games

    return games.prepared(game)


def problem_of(game):
    """In float64."""
    from brokerjax.exact.solution import Problem

    return Problem(prepared(game).dynamics, prepared(game).answer)


def exact_judge(game):
    from brokerjax.runs.judge import Judge

    return Judge(prepared(game), prepared(game).solution)


def value_of(game):
    return prepared(game).value


def fixed_rules(game):
    return prepared(game).rules


def reference_policy(game):
    return fixed_rules(game)["reference"]


def best_gains(game):
    return prepared(game).answer.rule[:, 0, :-1]


def exact_score(game, gains):
    from brokerjax.exact.solution import score_rule

    return score_rule(prepared(game).dynamics, follow(game, gains).rule)


def simple_gains(game):
    return {name: policy.rule[:, 0, :-1] for name, policy in prepared(game).baselines.items()}


def seller(name, **game):
    """A brief run in a game of sellers.py."""
    return {
        "game": {"name": f"sellers:{name}", **game},
        "agent": {"paths": 16, "minibatches": 2, "exploration": 0.5},
        "agent.learning_rate": 1e-2,
        "agent.network.hidden": [4],
        "training.transitions": 128_000,
        "training.validations": 4,
        "evaluation": {"paths": 512, "selection_paths": 64, "validation_paths": 32},
        "seeds": 2,
    }


def tell(capsys, monkeypatch, *words):
    """A command's exit status and output, without the cost of a new process."""
    from brokerjax import cli

    monkeypatch.setattr(sys, "argv", ["brokerjax", *map(str, words)])
    monkeypatch.setattr(cli, "configure_process", lambda: None)
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    capsys.readouterr()
    try:
        cli.main()
    except SystemExit as leaving:
        return leaving.code, *capsys.readouterr()
