"""Logs as desks keep them, and the way from their fills and quotes to a hedge."""

import re
import shlex
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import command, read_json

import brokerjax
from brokerjax.broker.calibration import calibrate
from brokerjax.broker.game import Broker
from brokerjax.logs.schema import FILLS
from brokerjax.logs.table import read_log
from brokerjax.runs.logs import load_log
from brokerjax.store.configs import load_config

DAY, OPEN = 23_400, pd.Timestamp("2026-03-02 09:30")


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "log.parquet"
    brokerjax.collect("noisy-pass-through", "game.steps=50", "collect.episodes=200", out=path)
    return pd.read_parquet(path).drop(columns="reward")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(frame, name="log.csv"):
    frame.to_csv(name, index=False) if name.endswith("csv") else frame.to_parquet(name)
    return Path(name)


def fitted(frame, name="log.csv"):
    return brokerjax.calibrate(saved(frame, name))


def in_units(log, time=1.0, size=1.0, price=1.0):
    factors = {"time": time, "inventory": size, "midprice": price, "signal": price / time}
    factors |= dict.fromkeys(FILLS, size / time) | dict.fromkeys(FILLS.values(), price)
    return log.assign(
        **{name: log[name] * factor for name, factor in factors.items() if name in log}
    )


@settings(max_examples=5)
@given(powers=st.tuples(*[st.integers(-6, 7)] * 3))
@pytest.mark.parametrize("without", [[], ["signal"]])
def test_no_estimate_or_stand_in_depends_on_units(log, without, powers):
    time, size, price = 10.0 ** np.array(powers)
    usual, found = (
        calibrate(
            read_log(saved(in_units(log[:2000].drop(columns=without), *u), "l.parquet")),
            Broker(),
            {},
        )
        for u in ((), (time, size, price))
    )
    units = {
        "execution_cost": time * price / size,
        **dict.fromkeys(
            ["impact", "broker_terminal_penalty", "informed_terminal_penalty"], price / size
        ),
        **dict.fromkeys(["signal_reversion", "flow_reversion"], 1 / time),
        "signal_volatility": price / time**1.5,
        "flow_volatility": size / time**1.5,
    }

    assert {k: found.game[k] / units[k] for k in units} == pytest.approx(
        {k: usual.game[k] for k in units}, rel=1e-3
    )
    assert (found.game["action_limit"], len(found.warnings)) == (None, len(usual.warnings))


def elapsed(log):
    return pd.to_timedelta((log.time * DAY).round(), "s")


def stamps(log):
    return OPEN + pd.to_timedelta(log.episode, "D") + elapsed(log)


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("clock.csv", stamps),
        ("zoned.csv", lambda log: stamps(log).dt.tz_localize("America/New_York")),
        ("daily.csv", lambda log: stamps(log).dt.strftime("%H:%M:%S")),
        ("midnight.csv", lambda log: 34_200 + log.time * DAY),
        ("clock.parquet", stamps),
        ("duration.parquet", elapsed),
    ],
)
def test_any_clock_is_read_as_seconds(log, name, times):
    table = read_log(saved(log.assign(time=times(log)), name))

    assert table.horizon == DAY
    np.testing.assert_array_equal(table.columns["inventory"].ravel(), log.inventory)


def test_short_days_and_steps_with_no_trade_are_ordinary(log):
    ragged = log[(log.episode % 2 == 0) | (log.time < 0.2 + log.episode / 400)].copy()
    ragged.loc[::10, ["hedge_speed", "hedge_fill_price"]] = [0, np.nan]
    found, whole = fitted(ragged), fitted(log)["game"]

    for key in ("execution_cost", "price_volatility", "flow_volatility", "flow_reversion"):
        assert found["game"][key] == pytest.approx(whole[key], rel=0.04), key
    loaded = load_log(load_config("bc", [{"game.steps": 50, "data.path": saved(ragged)}]))
    recorded = loaded.log.read(("uninformed_flow",), np.arange(49), np.arange(200))
    assert loaded.description["transitions"] == len(ragged)
    assert (recorded.later[:, 0] != recorded.observations).all()  # no padding is ever read


def test_bad_prices_are_named_and_move_no_estimate(log):
    spoilt = log.copy()
    spoilt.loc[70, "hedge_fill_price"], spoilt.loc[99, "midprice"] = 0, 1000
    found, clean = fitted(spoilt), fitted(log)["game"]

    for key in found["estimates"]:
        assert found["game"][key] == pytest.approx(
            clean[key], rel=0.005, abs=1e-3 * (key == "resilience")
        )
    assert re.search(
        "midprice .* row 101.* hedge_fill_price .* row 72", " ".join(found["warnings"])
    )


def test_flow_without_memory_one_day_and_no_informed_flow_all_give_a_game(log):
    flow = np.random.default_rng(0).choice([-20.0, 20], len(log))
    flow = np.diff(flow, prepend=0)
    bouncing = fitted(
        log.assign(uninformed_flow=flow, uninformed_fill_price=log.midprice + 1e-3 * flow)
    )
    lone, calm = fitted(log[:50]), fitted(log.assign(informed_flow=0).drop(columns="signal"))

    assert bouncing["game"]["flow_reversion"] == pytest.approx(0.99 * 50)
    assert lone["estimates"]["execution_cost"]["standard_error"] is None
    assert "no informed flow" in calm["not_estimated"]["informed_fee"]
    assert (
        np.abs(brokerjax.solve({"game": calm["game"]})["nash_informed_gains"])[
            :, [0, 2, 3, 4]
        ].max()
        < 1e-3
    )


def test_informed_flow_that_never_unwinds_is_not_counted_on(log):
    flow = np.random.default_rng(0).normal(0, 20, len(log))
    found = fitted(log.assign(informed_flow=flow, informed_fill_price=log.midprice + 1e-3 * flow))

    assert "do not unwind" in " ".join(found["warnings"])
    assert found["game"]["informed_terminal_penalty"] == 0
    assert fitted(log)["game"]["informed_terminal_penalty"] == pytest.approx(1)


def test_ambiguous_commas_and_flipped_signs_are_refused_and_uuids_are_not(log):
    with pytest.raises(brokerjax.InputError, match="could separate thousands"):
        fitted(log.assign(hedge_speed=(log.hedge_speed * 1e3).map("{:,.0f}".format)), "l.parquet")
    flipped = saved(
        log.assign(informed_flow=-log.informed_flow, uninformed_flow=-log.uninformed_flow)
    )
    with pytest.raises(brokerjax.InputError, match="Check the signs"):
        brokerjax.train("bc", {"game.steps": 50, "data.path": flipped}, out="run")
    names = pa.array([uuid.UUID(int=2**127 + int(n)).bytes for n in log.episode], pa.uuid())
    pyarrow.parquet.write_table(
        pa.Table.from_pandas(log).set_column(0, "episode", names), "u.parquet"
    )
    assert read_log(Path("u.parquet")).episodes == 200


def desk_files(log):
    """In seconds, shares and dollars. Five clients share the uninformed flow."""
    times, random, parts = stamps(log), np.random.default_rng(0), []
    parties = {
        "hedge_speed": "NYSE",
        "informed_flow": "fund",
        "uninformed_flow": random.choice(list("ABCDE"), len(log)),
    }
    for speed, price in FILLS.items():
        bought = (log[speed] * (1 if speed == "hedge_speed" else -1) * 1000 / 50).round()
        side = np.where(bought > 0, "buy", "SELL")
        columns = {
            "side": side,
            "quantity": bought.abs(),
            "price": log[price],
            "counterparty": parties[speed],
        }
        parts.append(
            pd.DataFrame({"timestamp": times + pd.Timedelta("1s"), **columns})[bought != 0]
        )
    saved(
        pd.DataFrame({"timestamp": times, "bid": log.midprice - 0.01, "ask": log.midprice + 0.01}),
        "quotes.csv",
    )
    return saved(pd.concat(parts), "fills.csv")


def test_the_manuals_walk_through_ends_in_the_right_hedge(log):
    desk_files(log)
    manual = (Path(__file__).parents[1] / "docs" / "logs.md").read_text().replace("\\\n", "")
    lines = re.findall(r"^    brokerjax (.*)", manual.partition("\n## Schema")[0], re.M)
    for line in lines[:3]:
        result = command(*shlex.split(line.replace("--step 60s", "--step 468s")))
        assert result.returncode == 0, result.stderr
    found, truth = brokerjax.solve("desk.yaml"), brokerjax.solve({"game.steps": 50})

    assert read_json(Path("runs/solved/metrics.json"))["status"] == "done"
    assert found["game"]["execution_cost"] == pytest.approx(1.2e-3 * DAY / 1000, rel=0.01)
    gains = np.array(found["reference_gains"])[10] * [DAY, DAY, 0, 0, 1]
    np.testing.assert_allclose(
        gains[[0, 4]], np.array(truth["reference_gains"])[10, [0, 4]], rtol=0.15
    )


def test_mark_outs_find_the_informed_client_and_say_where_they_cannot_tell(log):
    quiet = log.assign(
        midprice=100 + (log.signal / 50).groupby(log.episode).cumsum() - log.signal / 50
    )
    desk_files(quiet.assign(**dict.fromkeys(FILLS.values(), quiet.midprice)))
    found = brokerjax.ingest("fills.csv", "quotes.csv", step="468s", market="NYSE", out="a.csv")

    assert found["informed"] == ["fund"]
    assert "cannot tell whether 5 of 6" in found["warnings"][0]


FILLS_CSV = """time,side,quantity,px,counterparty
2026-03-02T14:29:00Z,buy,7,10.0,X
2026-03-02T14:30:10Z,buy,100,10.02,X
2026-03-02T14:30:40Z,buy,300,10.56,X
2026-03-02T14:31:00Z,sell,50,10.53,C
2026-03-02T14:31:30Z,buy,20,0,C
2026-03-03T14:30:01Z,sell,5,11,C
2026-03-03T14:31:01Z,sell,9,11.01,D
"""
QUOTES_CSV = """time,bid,ask
2026-03-02 09:30:00,9.99,10.01
2026-03-02 09:30:30,10.49,10.51
2026-03-02 09:31:10,10.6,10.4
2026-03-02 09:32:00,10.69,10.71
2026-03-03 09:30:05,10.99,11.01
2026-03-03 09:31:05,10.99,11.01
"""
OPTIONS = {"step": "1m", "market": ["X"], "timezone": "America/New_York", "hours": "09:30-16:00"}
OPTIONS["columns"] = {"timestamp": "time", "price": "px"}


def small(fills=FILLS_CSV, **changes):
    Path("f.csv").write_text(fills)
    Path("q.csv").write_text(QUOTES_CSV)
    return brokerjax.ingest("f.csv", "q.csv", out="log.csv", **OPTIONS | changes)


def test_a_few_fills_worked_on_paper():
    found, log = small(informed=["D"]), pd.read_csv("log.csv")

    assert log.episode.tolist() == ["2026-03-02"] * 3 + ["2026-03-03"] * 2
    np.testing.assert_allclose(log.midprice, [10, 10.5, 10.7, 11, 11])
    np.testing.assert_allclose(
        log[list(FILLS)].T * 60, [[400, 0, 0, 0, 0], [0, 0, 0, 0, 9], [0, 30, 0, 0, 0]]
    )
    assert log.inventory.tolist() == [0, 400, 370, 0, 0]
    assert log.hedge_fill_price[0] == pytest.approx(10 + (100 * 0.02 + 300 * 0.06) / 400)
    assert log.uninformed_fill_price[1] == pytest.approx(10.53)
    assert found["left_out"] == {
        "outside_hours": {"fills": 1, "bought": 7, "sold": 0},
        "before_first_quote": {"fills": 1, "bought": 0, "sold": 5},
    }
    assert (found["unsound_quotes"], "row 6 of f.csv" in found["warnings"][0]) == (1, True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"fills": FILLS_CSV.replace("sell,50", "short,50")}, "row 5 has side 'short'"),
        ({"fills": FILLS_CSV.replace(",50,", ",-50,")}, "row 5 has a negative quantity"),
        (
            {"fills": FILLS_CSV.replace("2026-03-03T14:30:01Z", "03/03/2026 14:30")},
            "row 7 has '03/03",
        ),
        ({"market": ["Y"]}, "No fill has the counterparty 'Y'"),
        ({"step": "60"}, "such as 500ms"),
        ({"timezone": "Mars"}, "America/New_York"),
        ({"timezone": "UTC"}, "No fill falls among the quotes"),
        ({"columns": {}}, "lacks timestamp, price"),
    ],
)
def test_files_and_options_that_do_not_fit_are_named(changes, message):
    with pytest.raises(brokerjax.InputError, match=message):
        small(**changes)
    assert not Path("log.csv").exists()
