"""Real signals and real failed writes, against a run that nothing disturbed."""

import signal
import subprocess
import sys
import time

import chex
import numpy as np
import pytest
from support import SMALL, arguments, command, read_json, start, write_yaml

from brokerjax.store.arrays import read_checkpoint, write_checkpoint

OFTEN = "training.checkpoint_seconds=0"


def train(out, *more):
    return ["train", *arguments(SMALL), *more, "--out", out]


def signal_when(process, condition, number):
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.0005)
    process.send_signal(number)
    _, errors = process.communicate()
    assert "Traceback" not in errors
    return process.returncode


def updates_stored(out):
    return [int(state["updates_done"]) for state in read_checkpoint(out / "checkpoints").values()]


def outcome(out):
    """All that a run leaves, less the clocks."""
    runs = [run | {"timing": None} for run in read_json(out / "metrics.json")["runs"]]
    return runs, sorted((out / "progress.jsonl").read_text().splitlines())


def assert_same_run(out, unbroken):
    assert outcome(out) == outcome(unbroken)
    states = [read_checkpoint(folder / "checkpoints") for folder in (out, unbroken)]
    for state in (*states[0].values(), *states[1].values()):
        del state["compile_seconds"], state["train_seconds"]
    chex.assert_trees_all_equal(*states)


def test_kills_change_no_bit(trained, tmp_path):
    checkpoints = tmp_path / "checkpoints"

    def is_writing_its_third():
        return any(checkpoints.glob("3.tmp"))

    signal_when(start(*train(tmp_path, OFTEN)), is_writing_its_third, signal.SIGKILL)
    assert is_writing_its_third(), "the kill was meant to land during a write"
    assert 0 < min(updates_stored(tmp_path)) < 600

    signal_when(start(*train(tmp_path, OFTEN)), (checkpoints / "5").exists, signal.SIGKILL)
    assert not (tmp_path / "metrics.json").exists()

    assert command(*train(tmp_path)).returncode == 0
    assert_same_run(tmp_path, trained)
    assert len(list(checkpoints.iterdir())) == 1


def test_a_kill_while_an_old_checkpoint_is_deleted_leaves_nothing_for_long(tmp_path):
    states = {0: {"updates_done": np.array(1)}}
    for _ in range(2):
        write_checkpoint(tmp_path, states)
    (tmp_path / "1").mkdir()

    write_checkpoint(tmp_path, states)

    assert [path.name for path in tmp_path.iterdir()] == ["3"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_polite_signal_saves_first(number, trained, tmp_path):
    log = tmp_path / "progress.jsonl"
    process = start(*train(tmp_path))

    status = signal_when(process, lambda: log.exists() and log.stat().st_size, number)

    assert status == 130
    assert min(updates_stored(tmp_path)) >= 150
    assert command(*train(tmp_path)).returncode == 0
    assert_same_run(tmp_path, trained)


def test_a_full_disk_loses_nothing(trained, tmp_path):
    checkpoints = tmp_path / "checkpoints"
    signal_when(start(*train(tmp_path, OFTEN)), (checkpoints / "2").exists, signal.SIGKILL)
    stored = updates_stored(tmp_path)

    # A limit on file size makes writes fail part-way, as a full disk does.
    limited = ["bash", "-c", 'ulimit -f 16; exec "$@"', "-", sys.executable, "-m", "brokerjax"]
    full = subprocess.run([*limited, *train(tmp_path, OFTEN)], capture_output=True, text=True)

    assert full.returncode == 1
    assert "File too large" in full.stderr
    assert "Traceback" not in full.stderr
    assert updates_stored(tmp_path) == stored
    assert command(*train(tmp_path)).returncode == 0
    assert_same_run(tmp_path, trained)


def test_a_sweep_killed_between_two_points_checkpoints_ends_the_same(tmp_path):
    file = write_yaml(
        tmp_path / "sweep.yaml",
        {"set": SMALL | {"seeds": 1}, "grid": {"agent.learning_rate": [1e-3, 3e-3]}},
    )
    broken, unbroken = tmp_path / "broken", tmp_path / "unbroken"
    first, second = broken / "000-default", broken / "001-default"

    process = start("sweep", file, OFTEN, "--out", broken)
    signal_when(process, (first / "checkpoints" / "3").exists, signal.SIGKILL)
    assert updates_stored(first) > updates_stored(second)

    assert [command("sweep", file, "--out", out).returncode for out in (broken, unbroken)] == [0, 0]
    for point in (first, second):
        assert_same_run(point, unbroken / point.name)
