import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from omegaconf import OmegaConf
from support import command, strict_json

import brokerjax
from brokerjax.config.building import flat_keys, trainable
from brokerjax.runs.assembly import policy_template
from brokerjax.store.configs import load_config
from brokerjax.sweeps.file import read_sweep
from brokerjax.sweeps.profile import read_profile

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (
            "agent.lerning_rate=1",
            "Unknown key agent.lerning_rate. Did you mean agent.learning_rate",
        ),
        ("execution_cost=1", "Did you mean game.execution_cost"),
        ("agent.name=pop", "agent.name='pop' should be one of: ppo"),
        ("game.steps=many", "game.steps='many': should be a valid integer"),
        ("game.steps=2.5", "game.steps=2.5"),
        ("game.steps=1e9", "game.steps.*100000"),
        ("game.impact=.nan", "game.impact=nan: should be a finite number"),
        ("game.impact=NaN", "game.impact='NaN': should be a finite number"),
        ("game.impact=yes", "game.impact=True: should be a number"),
        ("game.impact=0,001", "game.impact='0,001'"),
        ("game.execution_cost=0", "game.execution_cost=0: should be greater than 0"),
        ("game.informed_fee=-1", "game.informed_fee=-1: should be greater than 0"),
        ("game=3", "game is a section"),
        ("game.action_limit=", "key=value"),
        ("seeds=0", "seeds=0: should be a count"),
        ("seeds=[1,1]", "twice"),
        ("seeds=[-1]", "seeds.0=-1"),
        ("seeds=[1", "Cannot read the value of seeds"),
        ("agent.paths=3", "agent.paths must be even"),
        ("training.transitions=10", "training.transitions=10 is less than one update"),
        ("training.transitions=1e15", "the limit is 2000000"),
        ("agent.minibatches=6000", "agent.minibatches"),
        ("seeds=010", "010 would be read as octal"),
        ("training.fused=false", "Unknown key training.fused"),
        ("device=tpu", "device='tpu': should be 'auto', 'cpu' or 'gpu'"),
        ("device=gpu", "device=gpu, but JAX finds none"),
        ("device=${oc.env:HOME}", r"device='\$\{oc.env:HOME\}'"),
        ("training.memory_gb=0.001", "One run needs about .* GB, and the limit"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(override, message, tmp_path):
    with pytest.raises(brokerjax.InputError, match=message):
        brokerjax.train(None, override, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_run_too_large_for_this_machine_is_refused(tmp_path):
    with pytest.raises(brokerjax.InputError, match=r"Lower agent\.paths"):
        brokerjax.train(None, "agent.paths=1e8", "training.transitions=1e13", out=tmp_path)


CLEAN = "# Coût\nagent:\n  learning_rate: 1e-3\ntraining:\n  transitions: 8e6\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        b"---\ngame:\nagent.learning_rate: '0.001'\ntraining.transitions: 8_000_000",
        b'{"agent": {"learning_rate": 1e-3}, "training": {"transitions": 8e6}}',
    ],
)
def test_files_as_people_save_them(content, tmp_path):
    (tmp_path / "mine.yaml").write_bytes(content)
    config = load_config(tmp_path / "mine.yaml")

    assert (config.agent.learning_rate, config.training.transitions) == (0.001, 8_000_000)
    assert config == load_config(None, ["agent.learning_rate=1e-3", "training.transitions=8e6"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("seeds: 1\nseeds: 2", "duplicate key"),
        ("game.steps: 10\ngame:\n  steps: 20", "game.steps is given twice"),
        ("game:\n\tsteps: 10", "line 2"),
        ("game:\n  steps: 0500", "line 2, 0500 would be read as octal"),
        ("game.horizon: 6:30", "6:30 would be read in base 60"),
        ("seeds: [1,500, 2,500]", "commas would split"),
        ("seeds: [0,5, 1,5]", "commas would split"),
        ("seeds: [1,000]", "commas would split"),
        ("- seeds", "not a list"),
        ("", "sets no keys"),
        ("extends: mine.yaml", "extends itself"),
        ("extends: papr-ffnn", "Did you mean paper-ffnn"),
        ("#" * 2_000_000, "larger than"),
    ],
    ids=range(13),
)
def test_bad_files_are_explained(content, message, tmp_path):
    (tmp_path / "mine.yaml").write_text(content)
    with pytest.raises(brokerjax.InputError, match=message):
        load_config(tmp_path / "mine.yaml")


@pytest.mark.parametrize(
    "seeds",
    [range(3), np.int64(3), np.arange(3), OmegaConf.create([0, 1, 2]), [0, np.uint8(1), 2]],
)
def test_values_as_python_users_pass_them(seeds):
    changes = OmegaConf.create({"agent": {"network": {"hidden": [32, 128]}}})
    config = load_config("bc", [{"seeds": seeds, "data.path": Path("a.csv")}, changes])

    assert (config.seeds, config.data.path) == ((0, 1, 2), "a.csv")
    assert config.agent == load_config("bc", ["agent.network.hidden=[32,128]"]).agent


def test_later_sources_win(tmp_path):
    (tmp_path / "a.yaml").write_text("extends: paper-ffnn\nseeds: 2\ngame: {steps: 10, horizon: 3}")
    (tmp_path / "b.yaml").write_text("extends: a.yaml\nseeds: [4, 9]\ngame: {steps: 20}")
    config = load_config(tmp_path / "b.yaml", ["game.steps=30", {"game": {"action_limit": None}}])

    assert (config.agent.paired, config.game.horizon, config.seeds) == (False, 3, (4, 9))
    assert (config.game.steps, config.game.action_limit) == (30, None)


@pytest.mark.parametrize("preset", brokerjax.presets())
def test_every_preset_builds_and_is_documented(preset):
    config = trainable(load_config(preset))
    manual = (ROOT / "docs" / "config.md").read_text()

    assert "time" in policy_template(config).observation_names
    assert f"`{preset}`" in manual
    manual = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    assert [key for key in flat_keys(config) if f"`{key.split('.')[-1]}`" not in manual] == []


def test_every_campaign_and_profile_reads(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    campaigns, profiles = list(ROOT.glob("train/*.yaml")), list(ROOT.glob("train/profiles/*.yaml"))

    assert campaigns
    assert all(len(read_sweep(path).points) > 1 for path in campaigns)
    assert {read_profile(path).executor for path in profiles} == {"local", "slurm"}


def test_the_printed_config_reads_back(tmp_path):
    printed = command("train", "paper-ffnn", "game.impact=1e-5", "--print-config").stdout
    (tmp_path / "printed.yaml").write_text(printed)

    assert yaml.safe_load(printed)["game"]["impact"] == 1e-5
    assert load_config(tmp_path / "printed.yaml") == load_config("paper-ffnn", ["game.impact=1e-5"])


def test_bad_input_on_the_command_line_is_one_line_and_status_2():
    result = command("train", "game.stepz=5")

    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == "Error: Unknown key game.stepz. Did you mean game.steps?\n"


def test_json_output_is_one_document():
    result = command("solve", "game.steps=100", "--json")

    assert len(strict_json(result.stdout)["reference_gains"]) == 100
    assert "Device: 2 × cpu" in result.stderr


def test_a_config_is_checked_before_jax_loads():
    script = (
        "import sys, brokerjax.cli\n"
        "try: brokerjax.train(None, 'seedz=1')\n"
        "except brokerjax.InputError: print('jax' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
