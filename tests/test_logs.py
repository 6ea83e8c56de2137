"""Logs: writing them, reading them as people save them, and calibrating from them."""

import numpy as np
import pandas as pd
import pytest
from support import command, strict_json

import brokerjax
from brokerjax.broker.calibration import calibrate
from brokerjax.broker.game import Broker
from brokerjax.broker.log_states import learners_view
from brokerjax.logs.table import read_log
from brokerjax.store.configs import load_config

MARKET = {"game.steps": 50, "game.resilience": 2, "game.impact": 1.5e-3, "game.flow_reversion": 9}
GAME = load_config(None, [MARKET]).game


def collect(path, *changes):
    brokerjax.collect("noisy-pass-through", MARKET, *changes, out=path)
    return path


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return collect(tmp_path_factory.mktemp("log") / "clean.csv", "collect.episodes=12")


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return read_log(collect(tmp_path_factory.mktemp("log") / "l.parquet", "collect.episodes=6000"))


def frame_of(path):
    return pd.read_csv(path, engine="pyarrow")


def assert_same(first, second):
    assert (first.horizon, first.columns.keys()) == (second.horizon, second.columns.keys())
    for name in first.columns:
        np.testing.assert_array_equal(first.columns[name], second.columns[name])


def test_a_log_holds_the_policy_its_noise_and_the_models_accounts(clean, tmp_path):
    table = read_log(clean)
    c = table.columns
    net = c["hedge_speed"] - c["informed_flow"] - c["uninformed_flow"]

    assert_same(table, read_log(collect(tmp_path / "same.parquet", "collect.episodes=12")))
    assert net.std() == pytest.approx(20, rel=0.1)
    np.testing.assert_allclose(np.diff(c["inventory"]), net[:, :-1] / 50, atol=1e-5)
    np.testing.assert_allclose(c["hedge_fill_price"], c["midprice"] + 1.2e-3 * c["hedge_speed"])
    rebuilt = learners_view(table._replace(columns={k: c[k] for k in c if k != "reward"}), GAME)
    np.testing.assert_allclose(rebuilt.rewards, c["reward"], atol=1e-4)


def test_collect_takes_a_saved_policy_and_overwrites_nothing(trained, tmp_path):
    out = tmp_path / "mine.csv"
    brokerjax.collect(trained, "collect.run=1", "collect.episodes=2", out=out)
    (first, row), policy = frame_of(out).to_dict("records")[:2], brokerjax.load_policy(trained, 1)
    impact = 1e-3 * first["hedge_speed"] * 0.02
    seen = [[0.02, 0.02, row["inventory"], 0, impact, row["signal"], row["uninformed_flow"]]]

    assert policy.act(policy.initial_carry(1), seen)[1] == pytest.approx(row["hedge_speed"], 1e-4)
    for source, path, message in [
        (trained, out, "already exists"),
        (trained, tmp_path / "log.xlsx", ".parquet or .csv"),
        ("default", tmp_path / "new.csv", "no policy until it is trained"),
    ]:
        with pytest.raises(brokerjax.InputError, match=message):
            brokerjax.collect(source, out=path)


def csv(frame, **options):
    return frame.to_csv(**{"index": False} | options)


HABITS = {
    "order and case": lambda f: csv(f[f.columns[::-1]].rename(columns=str.upper)).encode(),
    "spaces": lambda f: csv(f).replace("_", " ").replace(",", ", ").encode(),
    "extra columns": lambda f: csv(f.assign(note='café, "a"\nb'), index=True).encode("cp1252"),
    "blank lines": lambda f: ("\n" + csv(f).replace("\n", "\n\n  \n" + "," * 11 + "\n")).encode(),
    "mark and CRLF": lambda f: csv(f, lineterminator="\r\n").encode("utf-8-sig"),
    "semicolons": lambda f: csv(f, sep=";").encode(),
    "decimal commas": lambda f: csv(f, sep=";", decimal=",").encode(),
    "title": lambda f: ("Desk log, March\n\n" + csv(f)).encode(),
    "shuffled": lambda f: csv(f.sample(frac=1, random_state=0)).encode(),
    "named episodes": lambda f: csv(f.assign(episode=f.episode.map("day {}".format))).encode(),
}


@pytest.mark.parametrize("habit", HABITS)
def test_logs_as_people_save_them(habit, clean, tmp_path):
    (tmp_path / "saved.CSV").write_bytes(HABITS[habit](frame_of(clean)))

    assert_same(read_log(tmp_path / "saved.CSV"), read_log(clean))


def with_cell(frame, value, column="midprice"):
    frame = frame.astype(object)
    frame.loc[60, column] = value
    return csv(frame)


FAULTS = {
    "header row lacks inventory": lambda f: csv(f.drop(columns="inventory")),
    "has time twice": lambda f: csv(f.assign(Time=0)),
    r"row 62 \(episode '1', time 0.22\) follows a gap": lambda f: csv(f.drop(60)),
    "row 52 .* gap from time 0": lambda f: csv(f.drop(50)),
    "row 62 has no finite value for hedge_fill": lambda f: with_cell(f, "", "hedge_fill_price"),
    "row 602 .* duplicate of row 62": lambda f: csv(pd.concat([f, f.loc[[60]]])),
    "row 62 has no finite value for midprice": lambda f: with_cell(f, "inf"),
    "row 64 has '' for signal": lambda f: with_cell(f, "", "signal").replace("\n", "\n \n\n", 1),
    "row 62 has 'n/a' for midprice": lambda f: with_cell(f, "n/a"),
    "row 62 names no episode": lambda f: with_cell(f, "", "episode"),
    "row 62 has a comma in a number": lambda f: with_cell(f, "1,000"),
    "row 602 has 2 cells": lambda f: csv(f) + "12,0",
    "no rows": lambda f: csv(f[:0]),
    "header row lacks episode": lambda f: "",
    "not UTF-8": lambda f: csv(f).encode("utf-16").decode("latin-1"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_faults_are_named_with_their_row(message, clean, tmp_path):
    (tmp_path / "bad.csv").write_text(FAULTS[message](frame_of(clean)), encoding="latin-1")

    with pytest.raises(brokerjax.InputError, match=message):
        read_log(tmp_path / "bad.csv")


def test_parquet_faults_are_named_too(clean, tmp_path):
    frame = frame_of(clean)
    frame.loc[60, "reward"] = None
    frame.to_parquet(tmp_path / "null.parquet")
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "null.parquet").read_bytes()[:999])

    for name, message in [("null", "row 61 has no finite"), ("cut", "Cannot use the log")]:
        with pytest.raises(brokerjax.InputError, match=message):
            read_log(tmp_path / f"{name}.parquet")


def part(table, episodes, without=()):
    columns = {name: c[episodes] for name, c in table.columns.items() if name not in without}
    return table._replace(columns=columns, lengths=table.lengths[episodes])


@pytest.mark.parametrize("without", [(), ("signal",)])
def test_intervals_cover_the_truth_at_about_their_stated_rate(large, without):
    found = [
        calibrate(part(large, slice(first, None, 60), without), Broker(), {}) for first in range(60)
    ]
    keys = ["impact", "price_volatility", "signal_reversion", "signal_volatility"]
    for key in [*keys, "flow_reversion", "flow_volatility"]:
        if without and key == "price_volatility":
            continue  # on so coarse a grid the unseen signal adds to it
        lows, highs = np.array([one.estimates[key]["ci95"] for one in found]).T
        values = np.array([one.estimates[key]["value"] for one in found])
        truth = getattr(GAME, key)
        assert np.mean((lows < truth) & (truth < highs)) >= 0.85, key
        assert np.mean(highs - lows) < 1.4 * 4.2 * values.std(), key  # and are not too wide
    assert sum(bool(one.warnings) for one in found) <= 3 or without


def test_calibration_writes_a_config_and_names_what_it_assumed(clean, tmp_path):
    out = tmp_path / "game.yaml"
    result = command("calibrate", clean, "game.action_limit=null", "--out", out, "--json")
    found, game = strict_json(result.stdout), load_config(out).game

    assert dict(game).items() >= found["game"].items()
    assert (game.steps, game.action_limit) == (50, None)
    assert game.execution_cost == pytest.approx(1.2e-3)
    assert "you must supply" in found["not_estimated"]["broker_terminal_penalty"]
    assert found["estimates"]["impact"]["standard_error"] < 3e-4
    assert len(brokerjax.solve(out)["curvature"]) == 50


def test_a_log_without_hedges_cannot_tell_their_cost(tmp_path):
    changes = ["agent.rule=no_hedge", "collect.noise=0", "collect.episodes=12"]
    log = collect(tmp_path / "idle.csv", *changes)

    with pytest.raises(brokerjax.InputError, match=r"Supply game\.execution_cost"):
        brokerjax.calibrate(log)
    assert brokerjax.calibrate(log, "game.execution_cost=1.2e-3")["game"]["informed_fee"] > 0


CONTRADICTIONS = {
    "half-spread of 0.01": ("hedge_fill_price", lambda c: 0.01 * np.sign(c["hedge_speed"])),
    "inventory does not change by": ("inventory", lambda c: -2 * c["inventory"]),
    "uninformed_flow drifts": ("uninformed_flow", lambda c: 30),
    "shocks to signal have correlation": ("signal", lambda c: 0.2 * (np.arange(50) % 2)),
    "heavy tails": ("signal", lambda c: 2 * (np.arange(50) == 20)),
    "rule misses informed_flow": ("informed_flow", lambda c: np.roll(c["informed_flow"], 1, 0)),
}


@pytest.mark.parametrize("message", CONTRADICTIONS)
def test_data_that_contradict_the_model_are_warned_of(large, message):
    table, (column, change) = part(large, slice(100)), CONTRADICTIONS[message]
    table.columns[column] = table.columns[column] + change(table.columns)

    assert message in " ".join(calibrate(table, Broker(), {}).warnings)
