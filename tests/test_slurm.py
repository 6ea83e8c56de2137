"""Sweeps on a real one-node Slurm with no accounting, which these tests start on loopback.

They need root, and Debian's slurmctld, slurmd, slurm-client and munge.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import psutil
import pytest
import yaml
from support import SMALL, command, read_json, start, write_yaml

import brokerjax
from brokerjax.store.arrays import read_checkpoint
from brokerjax.sweeps.profile import Profile

# Trains as PPO does, but slowly while the file `dawdle` exists, so that signals find it at work.
AGENT = """
import time
from pathlib import Path
import jax
from brokerjax.agents.ppo import PPO
from brokerjax.agents.settings.on_policy import PPOSettings

def dawdle(update):
    if update >= 20 and Path("dawdle").exists():
        Path("dawdling").touch()
        time.sleep(0.25)

class Slow(PPO):
    def update(self, state, simulator, key, progress):
        jax.debug.callback(dawdle, progress.update)
        return super().update(state, simulator, key, progress)

class Settings(PPOSettings):
    def build(self, spec):
        return Slow.build(self, spec)
"""
RUN = SMALL | {"agent.name": "slow:Settings", "seeds": 1, "agent.network.hidden": [4]}


def slurm(*words):
    return subprocess.run(words, capture_output=True, text=True, check=False).stdout.strip()


def until(condition, seconds=150):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    folder, host = tmp_path_factory.mktemp("slurm"), socket.gethostname().partition(".")[0]
    (folder / "key").write_bytes(secrets.token_bytes(128))
    settings = f"""
        ClusterName=test SlurmUser=root SlurmctldHost={host}(127.0.0.1) MpiDefault=none
        MaxArraySize=3
        SlurmctldPort={free_port()} SlurmdPort={free_port()}
        CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
        AuthType=auth/munge AuthInfo=socket={folder}/munge.sock,cred_expire=5
        StateSaveLocation={folder}/state SlurmdSpoolDir={folder}/spool
        SlurmctldPidFile={folder}/c.pid SlurmdPidFile={folder}/d.pid
        ProctrackType=proctrack/linuxproc TaskPlugin=task/none SelectType=select/cons_tres
        SlurmdParameters=config_overrides SchedulerParameters=batch_sched_delay=0,sched_interval=1
    """.split()
    node = f"NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000"
    lines = [*settings, node, "PartitionName=main Nodes=ALL Default=YES State=UP"]
    (folder / "slurm.conf").write_text("\n".join(lines) + "\n")
    files = {"key-file": "key", "socket": "munge.sock", "pid-file": "m.pid", "seed-file": "seed"}
    munge = ["munged", "-F", "-f", *(f"--{key}={folder / name}" for key, name in files.items())]
    with pytest.MonkeyPatch.context() as patch, (folder / "log").open("w") as log:
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        daemons = []
        try:
            for line in (munge, ["slurmctld", "-D"], ["slurmd", "-D"]):
                daemons.append(subprocess.Popen(line, stdout=log, stderr=log))
                until((folder / "munge.sock").exists, 20)
            until(lambda: slurm("sinfo", "-h", "-o", "%T") == "idle", 60)
            yield
        finally:
            slurm("scancel", "--user=root", "--signal=KILL", "--full")
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait()


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    (folder / "slow.py").write_text(AGENT)
    file = write_yaml(folder / "run.yaml", RUN)
    assert command("train", file, "--out", "run", cwd=folder).returncode == 0
    return read_json(folder / "run" / "metrics.json")["runs"][0] | {"timing": None}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    (tmp_path / "slow.py").write_text(AGENT)
    monkeypatch.chdir(tmp_path)


def launch(sweep=None, env=None, **options):
    profile = {"executor": "slurm", "points_per_job": 1, "parallel_jobs": 2, "log_folder": "logs"}
    write_yaml(Path("profile.yaml"), profile | {"slurm": {"cpus_per_task": 1} | options})
    write_yaml(Path("sweep.yaml"), sweep or {"set": RUN})
    return start("sweep", "sweep.yaml", "--out", "out", "--profile", "profile.yaml", env=env)


def at_work(**options):
    """The sweep command and its job's number, once training is under way."""
    Path("dawdle").touch()
    Path("dawdling").unlink(missing_ok=True)
    launcher = launch(**options)
    until(lambda: Path("dawdling").exists() or launcher.poll() is not None)
    assert launcher.poll() is None, launcher.communicate()
    return launcher, slurm("squeue", "-h", "-t", "running", "-o", "%i")


def updates_stored():
    states = read_checkpoint(Path("out/000-default/checkpoints"))
    return int(states[0]["updates_done"]) if states else 0


def assert_ends_as(unbroken, launcher):
    Path("dawdle").unlink()
    _, errors = launcher.communicate()
    assert launcher.returncode == 0, errors
    assert read_json(Path("out/000-default/metrics.json"))["runs"][0] | {"timing": None} == unbroken


def test_an_array_runs_to_the_end_and_diagnoses_in_its_jobs():
    grid = {"agent.learning_rate": [1e-3, 2e-3]}
    launcher = launch(
        {"set": SMALL | {"seeds": 1}, "grid": grid, "diagnose": True}, time="04:00:00"
    )
    _, errors = launcher.communicate()

    assert launcher.returncode == 0, errors
    assert "Device" not in errors
    assert all(row["ranking_accuracy"] for row in read_json(Path("out/summary.json")))
    (script,) = Path().glob("logs/*/*_submission.sh")
    assert {"#SBATCH --array=0-1%2", "#SBATCH --time=240", "#SBATCH --requeue"} <= set(
        script.read_text().splitlines()
    )


def test_a_cancel_a_refused_requeue_a_kill_and_a_requeue_change_no_bit(unbroken):
    def refuse_requeue(job):
        slurm("scontrol", "update", f"JobId={job}", "Requeue=0")
        slurm("scancel", "--signal=USR2", job)

    def kill(job):
        for process in psutil.process_iter(["cmdline", "cwd"]):
            if "submitit.core._submit" in process.info["cmdline"] and process.info["cwd"] == str(
                Path.cwd()
            ):
                process.kill()

    for stop in (lambda job: slurm("scancel", job), refuse_requeue, kill):
        (launcher, job), before = at_work(), updates_stored()
        stop(job)
        _, errors = launcher.communicate(timeout=60)
        assert (launcher.returncode, f"Job {job} failed" in errors) == (1, True)
        assert (updates_stored() > before) == (stop is not kill)
        assert read_json(Path("out/summary.json"))[0]["status"] == "pending"

    (launcher, job), before = at_work(), updates_stored()
    slurm("scontrol", "suspend", job)
    time.sleep(8)
    assert launcher.poll() is None
    slurm("scontrol", "resume", job)
    slurm("scontrol", "requeue", job)
    until(lambda: updates_stored() > before, 30)
    assert_ends_as(unbroken, launcher)


def test_a_time_limit_leaves_a_checkpoint_and_the_job_carries_on(unbroken):
    launcher, job = at_work(time=30, signal_delay_s=600)
    slurm("scontrol", "update", f"JobId={job}", "TimeLimit=10")  # so the warning is due
    until(lambda: slurm("squeue", "-h", "-o", "%T") == "PENDING", 55)
    slurm("scontrol", "update", f"JobId={job}", "TimeLimit=30")

    assert 20 <= updates_stored() < 600
    assert_ends_as(unbroken, launcher)


def test_a_command_that_is_hung_up_on_leaves_its_job_to_the_next(unbroken):
    launcher, job = at_work()
    launcher.send_signal(signal.SIGHUP)
    launcher.communicate()
    again = launch()

    assert "still at work" in again.stderr.readline()
    assert slurm("squeue", "-h", "-o", "%i") == job
    assert_ends_as(unbroken, again)
    assert len(list(Path().glob("logs/*/*_submission.sh"))) == 1


def test_a_job_that_cannot_start_is_shown_with_its_reason():
    launcher = launch(cpus_per_task=1, additional_parameters={"hold": True})
    line = next(line for line in launcher.stderr if "PENDING" in line)
    job = slurm("squeue", "-h", "-r", "-o", "%i")
    launcher.send_signal(signal.SIGINT)
    launcher.communicate()

    assert line.strip() in (f"Job {job}: PENDING (JobHeld{who})" for who in ("User", "Admin"))


def test_many_jobs_make_several_arrays_which_inherit_nothing_of_an_outer_job():
    sweep = {"set": {"game.steps": 20, "agent.name": "hedge", "seeds": 1, "evaluation.paths": 8}}
    sweep["grid"] = {"game.execution_cost": [1e-3, 2e-3, 3e-3, 4e-3]}
    outer = {"SLURM_OUTER_MARK": "1", "SLURM_CPUS_PER_TASK": "64", "SBATCH_JOB_NAME": "kept"}
    launcher = launch(sweep, outer, setup=["env >> seen"])
    _, errors = launcher.communicate()

    assert launcher.returncode == 0, errors
    assert len(list(Path().glob("logs/*/*_submission.sh"))) == 2
    assert "SLURM_OUTER_MARK" not in Path("seen").read_text()
    assert "SLURM_JOB_NAME=kept" in Path("seen").read_text()


def test_a_profile_that_asks_for_a_gpu_fails_without_one(tmp_path):
    shipped = yaml.safe_load(
        (Path(brokerjax.__file__).parents[1] / "train/profiles/slurm.yaml").read_text()
    )
    # This node has none to give, so the request is dropped on its way to Slurm.
    (tmp_path / "sbatch").write_text(
        f'#!/bin/sh\nsed -i /gpus-per-node/d "$1"\nexec {shutil.which("sbatch")} "$1"\n'
    )
    (tmp_path / "sbatch").chmod(0o755)
    options = shipped["slurm"] | {"cpus_per_task": 1, "mem": "4G"}
    launcher = launch(env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}, **options)
    launcher.communicate()

    assert launcher.returncode == 1
    assert "device=gpu, but JAX finds none" in next(Path().glob("logs/*/*.err")).read_text()
    assert not Path("out/000-default").exists()


@pytest.mark.parametrize(
    ("text", "minutes"), [(90, 90), ("1:30", 2), ("04:00:00", 240), ("1-2", 1560), ("1-0:30", 1470)]
)
def test_slurms_forms_of_time(text, minutes):
    assert Profile(executor="slurm", slurm={"time": text}).slurm_options["time"] == minutes
