"""Sweeping a game's penalty on risk."""

import numpy as np
import pytest
from support import write_yaml

import brokerjax
from brokerjax.reporting.sections import frontier_sections
from brokerjax.sweeps.file import read_sweep

KEY = "game.broker_running_penalty"


def test_the_penalty_follows_the_games_units(tmp_path):
    file = write_yaml(tmp_path / "risk.yaml", {"risk": [0, 100]})
    day = {"game.horizon": 20_000, "game.execution_cost": 0.04}
    day |= {"game.signal_reversion": 0, "game.flow_reversion": 0}

    assert [point.values[KEY] for point in read_sweep(file).points] == [0, 0.12]
    assert read_sweep(file, [day]).points[1].config.game.broker_running_penalty == 1e-8


def test_a_higher_penalty_buys_less_risk_with_less_profit(tmp_path):
    keys = {"agent.name": "hedge", "seeds": 1, "game.steps": 50, "evaluation.paths": 4096}
    file = write_yaml(tmp_path / "risk.yaml", {"set": keys, "risk": [300, 0, 30]})
    plot, table = frontier_sections(brokerjax.sweep(file, out=tmp_path / "out"))
    spreads, means = plot.figure.axes[0].lines[0].get_data()

    assert [row[1] for row in table.rows] == ["0", "0.036", "0.36"]
    assert (np.diff(spreads) < 0).all()
    assert means[-1] < means[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"base": "market-making"}, "needs a game with a `risk_penalty`"),
        ({"grid": {KEY: [1, 2]}}, "cannot also be swept"),
        ({"risk": [-1]}, "risk"),
    ],
)
def test_a_frontier_that_cannot_be_drawn_is_refused(content, message, tmp_path):
    with pytest.raises(brokerjax.InputError, match=message):
        read_sweep(write_yaml(tmp_path / "risk.yaml", {"risk": [1]} | content))
