"""A run folder may be anywhere, come from anyone, and lose files. None of that may do harm."""

import json
import shutil
import signal

import pytest
from support import DATA, SMALL, arguments, command, contents, read_json, start

import brokerjax

PIECE = """
from pathlib import Path
from brokerjax.game.pieces import Piece
from fees import FEE
Path("imported").touch()
class Fee(Piece):
    def premium(self, p, memory, action, premium):
        return premium + FEE
"""
NAMED = 'game.pieces=["mine:Fee"]'
BRIEF = [*arguments(SMALL), "training.transitions=400", "seeds=1", "evaluation.answer=none"]


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "copy")


def test_code_runs_only_once_its_user_has_named_it_and_versions_never_mix(tmp_path):
    def run(user, *words):
        (tmp_path / "imported").unlink(missing_ok=True)
        result = command(*words, cwd=tmp_path, env={"XDG_STATE_HOME": str(tmp_path / user)})
        return result.returncode, (tmp_path / "imported").exists(), result.stderr

    (tmp_path / "mine.py").write_text(PIECE)
    (tmp_path / "fees.py").write_text("FEE = 0.01")
    assert run("author", "train", *BRIEF, NAMED, "--out", "run")[:2] == (0, True)
    assert run("author", "evaluate", "run")[:2] == (0, True)

    assert run("stranger", "report", "run")[:2] == (0, False)
    for words in (["evaluate"], ["diagnose"], ["collect", "--out", "log.csv"]):
        status, imported, message = run("stranger", *words, "run")
        assert (status, imported, "trust -- mine:Fee" in message) == (2, False, True)
    assert run("friend", "trust", "--", "mine:Fee")[0] == run("friend", "evaluate", "run")[0] == 0
    assert run("stranger", "evaluate", "run", NAMED)[:2] == (0, True)

    before = contents(tmp_path / "run")
    (tmp_path / "fees.py").write_text("FEE = 0.02")
    status, _, message = run("author", "train", *BRIEF, NAMED, "seeds=2", "--out", "run")
    assert (status, "is not the code that run was trained with" in message) == (2, True)
    assert run("author", "evaluate", "run")[:2] == (2, False)
    assert contents(tmp_path / "run") == before


def test_loading_a_policy_needs_none_of_the_markets_code(copy):
    stored = read_json(copy / "config.json")
    stored["config"]["game"]["pieces"] = ["nowhere:Nothing"]
    (copy / "config.json").write_text(json.dumps(stored))

    assert "time" in brokerjax.load_policy(copy).observation_names


@pytest.mark.parametrize("name", ["hidden=[32,32]", "a b*{c}?%20|é#"])
def test_any_legal_path_resumes_old_checkpoints_and_new(name, tmp_path):
    folder = shutil.copytree(DATA / "format-1", tmp_path / name)

    for seeds in (2, 3):
        metrics = brokerjax.train(folder / "config.json", {"seeds": seeds}, out=folder)
        assert metrics["summary"]["seeds"] == seeds


def test_only_our_own_files_are_ever_deleted(copy):
    (ours,) = (copy / "checkpoints").iterdir()
    backup = shutil.copytree(ours, ours.with_name(f"{ours.name}-backup"))
    (ours / "notes.txt").write_text("mine")
    (ours.with_name("2027") / "plots").mkdir(parents=True)

    brokerjax.train(SMALL, "seeds=4", out=copy)

    assert (backup / "state.npz").exists()
    assert [path.name for path in ours.iterdir()] == ["notes.txt"]
    assert (ours.with_name("2027") / "plots").exists()


def test_a_run_killed_while_taking_seeds_does_not_say_that_it_is_done(copy):
    process = start("train", *arguments(SMALL), "seeds=4", "--out", copy)
    next(line for line in process.stderr if "started" in line)
    process.send_signal(signal.SIGKILL)
    process.communicate()

    assert read_json(copy / "metrics.json")["status"] == "running"


def test_lost_policies_are_restored_from_the_checkpoint(copy):
    before, policies = read_json(copy / "metrics.json"), contents(copy / "policies")
    (copy / "policies" / "seed-0.npz").unlink()
    (copy / "policies" / "seed-1.npz").write_bytes(next(iter(policies.values()))[:500])

    with pytest.raises(brokerjax.InputError, match="restores it from the checkpoint"):
        brokerjax.evaluate(copy)
    after = brokerjax.train(copy / "config.json", out=copy)
    assert [run["test"] for run in after["runs"]] == [run["test"] for run in before["runs"]]
    assert brokerjax.evaluate(copy)["summary"]["lq_loss"] == before["summary"]["lq_loss"]


@pytest.mark.parametrize("damage", [{"runs": None}, {"runs": [{"seed": 0}]}, {}])
def test_damaged_results_get_a_message_with_the_remedy(copy, damage):
    metrics = {k: v for k, v in read_json(copy / "metrics.json").items() if k != "runs"}
    (copy / "metrics.json").write_text(json.dumps(metrics | damage))

    for call in (brokerjax.evaluate, brokerjax.report, lambda out: brokerjax.train(SMALL, out=out)):
        with pytest.raises(brokerjax.InputError, match="rebuilt from the checkpoint"):
            call(copy)
