import logging
import re
import shutil
import signal
import time
from html.parser import HTMLParser
from pathlib import Path

import jax
import pandas as pd
import psutil
import pytest
from support import SMALL, command, contents, read_json, start, strict_json, write_yaml

import brokerjax
from brokerjax.runs import trainer
from brokerjax.sweeps.file import read_sweep

HOSTILE = "=1+1 <script>alert(1)</script> $\\nope$ ../x"
SHORT = SMALL | {"training.transitions": 4000}
SWEEP = {
    "set": SHORT,
    "variants": {HOSTILE: {}},
    "grid": {"game.impact": [1e-3, 3.0, 2e-3], "agent.learning_rate": [1e-4, 3e-3, 1e30]},
}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """Nine points: three in a game with no answer, and two that diverge."""
    folder = tmp_path_factory.mktemp("sweep")
    compiled = []
    listener = logging.Handler()
    listener.emit = lambda record: compiled.append(record.getMessage())
    logging.getLogger("jax").addHandler(listener)
    with jax.log_compiles():
        brokerjax.sweep(write_yaml(folder / "sweep.yaml", SWEEP), out=folder / "out")
    logging.getLogger("jax").removeHandler(listener)
    return folder / "sweep.yaml", folder / "out", compiled


def test_rates_and_game_parameters_share_one_compilation(swept):
    _, _, compiled = swept
    assert sum(line.startswith("Compiling jit(advance)") for line in compiled) == 1


def test_points_are_ranked_within_their_game_and_failures_stop_nothing(swept):
    _, out, _ = swept
    table = pd.read_json(out / "summary.json")

    assert list(table.groupby("game.impact")["status"].agg(list)) == [
        ["done", "done", "diverged"],
        ["done", "done", "diverged"],
        ["failed"] * 3,
    ]
    for _, rivals in table[table.status == "done"].groupby("game"):
        assert list(rivals["rank"]) == [1, 2]
        assert rivals.validation_payoff.is_monotonic_decreasing
        assert (rivals.lq_loss_ci95_low < rivals.lq_loss).all()
    for row in table.itertuples():
        assert read_json(out / row.point / "metrics.json")["status"] == row.status
    assert table[table.status == "failed"].error.str.contains("not concave").all()


def test_the_csv_matches_the_json_and_holds_no_formula(swept):
    _, out, _ = swept
    from_csv, from_json = pd.read_csv(out / "summary.csv"), pd.read_json(out / "summary.json")

    assert list(from_csv) == list(from_json)
    pd.testing.assert_series_equal(from_csv.payoff, from_json.payoff)
    assert (from_csv.label[0], from_json.label[0]) == ("'" + HOSTILE, HOSTILE)


def test_a_point_gives_the_same_result_alone_and_on_three_devices(swept, tmp_path):
    _, out, _ = swept
    (point,) = out.glob("007-*")
    in_sweep = read_json(point / "metrics.json")
    file = write_yaml(tmp_path / "point.yaml", in_sweep["config"] | {"seeds": [8, 6, 1, 5, 0]})

    result = command("train", file, "--json", cwd=tmp_path, env={"JAX_NUM_CPU_DEVICES": "3"})

    alone = {run["seed"]: run for run in strict_json(result.stdout)["runs"]}
    assert "Device: 3 × cpu" in result.stderr
    assert len({run["test"]["payoff"] for run in alone.values()}) == 5
    for run in in_sweep["runs"]:
        assert alone[run["seed"]]["test"]["lq_loss"] == pytest.approx(run["test"]["lq_loss"], 1e-4)
    assert len(list(tmp_path.glob("runs/point-*/metrics.json"))) == 1


def test_a_second_command_skips_what_is_finished_and_refuses_changes(swept, tmp_path):
    file, out = swept[0], shutil.copytree(swept[1], tmp_path / "out")
    before = contents(out)

    again = command("sweep", file, "--out", out)
    assert again.returncode == 1
    assert "compiling" not in again.stderr
    with pytest.raises(brokerjax.InputError, match=r"agent.clip_range \(0.2 against 0.1\)"):
        brokerjax.sweep(file, "agent.clip_range=0.1", out=out)
    assert contents(out) == before


TWO_POINTS = {"set": SMALL, "variants": {"slow": {"agent.learning_rate": 1e-4}, "usual": {}}}


def test_a_sweep_runs_in_parts_and_takes_more_seeds(tmp_path):
    file, out = write_yaml(tmp_path / "sweep.yaml", TWO_POINTS), tmp_path / "out"

    part = brokerjax.sweep(file, out=out, only=["us*"])
    whole = brokerjax.sweep(file, "seeds=[2,3]", out=out, only=["usual"])

    assert [(row["label"], row["status"]) for row in part] == [
        ("usual", "done"),
        ("slow", "pending"),
    ]
    assert [row["seeds"] for row in whole] == [4, 0]


def test_an_error_in_one_batch_spares_the_next_and_is_retried(tmp_path, monkeypatch):
    file, out = write_yaml(tmp_path / "sweep.yaml", TWO_POINTS), tmp_path / "out"
    four_runs = brokerjax.plan_sweep(file)["groups"][0]["memory_gb"]
    two_runs_fit, run = f"training.memory_gb={0.6 * four_runs}", trainer.BatchTrainer.run

    def flaky(self, *arguments):
        if self._config.agent.learning_rate == 1e-4:
            raise RuntimeError("out of memory")
        run(self, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(trainer.BatchTrainer, "run", flaky)
        rows = brokerjax.sweep(file, two_runs_fit, out=out)
    assert [(row["status"], row["error"]) for row in rows] == [
        ("done", None),
        ("failed", "out of memory"),
    ]
    assert [row["status"] for row in brokerjax.sweep(file, two_runs_fit, out=out)] == ["done"] * 2


def test_launched_jobs_give_the_same_results_even_when_pre_empted(trained, tmp_path):
    file = write_yaml(tmp_path / "sweep.yaml", TWO_POINTS)
    profile = write_yaml(tmp_path / "local.yaml", {"executor": "local", "points_per_job": 1})

    launcher = start("sweep", file, "--out", "out", "--profile", profile, cwd=tmp_path)
    while not (tmp_path / "out" / "001-usual" / "progress.jsonl").exists():
        assert launcher.poll() is None, launcher.communicate()
        time.sleep(0.01)
    family = psutil.Process(launcher.pid).children(recursive=True)
    (job,) = (
        p for p in family if p.status() != "zombie" and "submitit.core._submit" in p.cmdline()
    )
    job.send_signal(signal.SIGUSR2)  # what Slurm sends before it pre-empts
    _, errors = launcher.communicate()

    assert launcher.returncode == 0, errors
    assert errors.count("ended") == 2
    logs = Path(re.search("Job logs: (.*)", errors)[1]).glob("*.out")
    assert any("Requeued" in log.read_text() for log in logs)
    launched = read_json(tmp_path / "out" / "001-usual" / "metrics.json")
    assert launched["summary"] == read_json(trained / "metrics.json")["summary"]
    assert not list((tmp_path / "out").rglob("*.pkl"))


def test_a_dry_run_groups_by_shape_and_sizes_batches_to_memory(tmp_path):
    grid = {"agent.learning_rate": [1e-4 * k for k in range(1, 5)], "agent.paths": [2, 16]}
    file = write_yaml(tmp_path / "sweep.yaml", {"base": "quadratic", "grid": grid})

    plan = brokerjax.plan_sweep(file, "training.memory_gb=0.2")

    narrow, wide = plan["groups"]
    assert (plan["compilations"], narrow["runs"], wide["runs"]) == (2, 20, 20)
    assert narrow["batches"] == 1 < wide["batches"]
    assert wide["memory_gb"] <= 0.2


def test_random_search_is_seeded_and_stays_in_range(tmp_path):
    space = {
        "agent.learning_rate": {"log_uniform": [1e-5, 1e-1]},
        "agent.clip_range": {"uniform": [0.1, 0.3]},
        "agent.epochs": {"choice": [1, 4]},
    }

    def draws(seed):
        search = {"random": {"points": 100, "seed": seed, "space": space}}
        sweep = read_sweep(write_yaml(tmp_path / "s.yaml", search))
        return pd.DataFrame(point.values for point in sweep.points)

    table = draws(0)
    assert table.equals(draws(0))
    assert not table.equals(draws(1))
    assert 3e-4 < table["agent.learning_rate"].median() < 3e-3
    assert table["agent.clip_range"].between(0.1, 0.3).all()
    assert set(table["agent.epochs"]) == {1, 4}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"gird": {}}, "Unknown key gird. Did you mean grid"),
        ({"grid": {"agent.lerning_rate": [1]}}, "Did you mean agent.learning_rate"),
        ({"grid": {"agent.epochs": 3}}, "should be a list"),
        ({"grid": {"agent.epochs": [1, -1]}}, "point 001-default: agent.epochs=-1"),
        ({"grid": {f"key{k}": list(range(100)) for k in range(9)}}, "the limit is 10000"),
        ({"random": {"points": 2, "space": {"agent.epochs": {}}}}, "exactly one of"),
        ({"base": ["default", "nope"]}, "neither a preset nor a file"),
    ],
)
def test_bad_sweep_files_are_refused_before_anything_runs(content, message, tmp_path):
    with pytest.raises(brokerjax.InputError, match=message):
        brokerjax.sweep(write_yaml(tmp_path / "sweep.yaml", content), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_and_keeps_text_as_text(swept, tmp_path):
    out = shutil.copytree(swept[1], tmp_path / "<img src=x onerror=alert(1)>")

    page = Page(brokerjax.report(out))

    figures = {path.stem for path in (out / "figures").iterdir()}
    assert {path.suffix for path in (out / "figures").glob("gains.*")} == {".png", ".pdf", ".svg"}
    assert all("<script" not in path.read_text() for path in out.glob("figures/*.svg"))
    assert len(list(out.glob("tables/points-*"))) == 2
    assert page.text.index("Main result") < page.text.index("Points, ranked")
    assert {"gains", "sample-paths", "loss-over-time", "ranking", "learning-curves"} <= figures
    assert {"game-0-curves", "game-0-heat-map-0", "game-0-comparisons"} <= figures
    assert [link[:22] for link in page.links] == ["data:image/png;base64,"] * len(figures)
    assert "script" not in page.tags
    assert out.name in page.text
    assert HOSTILE[:30] in page.text
