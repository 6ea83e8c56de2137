"""The one table of measures: what each is made from, how it is averaged, and how it is shown."""

import math
from typing import Literal, NamedTuple

ANY, SIZE, SHARE = (-math.inf, math.inf), (0.0, math.inf), (0.0, 1.0)


class Measure(NamedTuple):
    """A measure with a `score` is an average of that number. The others are derived."""

    label: str
    shown: Literal["headline", "risk", "own"] | None = None  # the table that shows it
    limits: tuple[float, float] = ANY
    score: str | None = None
    over_steps: Literal["sum", "mean", "max"] = "sum"
    over_paths: Literal["mean", "root_mean", "plain_mean", "max"] = "mean"


def _root_mean(label: str, shown: Literal["headline", "risk", "own"], squares: str) -> Measure:
    return Measure(label, shown, SIZE, squares, over_steps="mean", over_paths="root_mean")


MEASURES = {
    "payoff": Measure("payoff", "headline", score="payoff"),
    "regret": Measure("regret", "headline", SIZE, "regret"),
    "lq_loss": Measure("LQ loss", None, SIZE, "lq_loss"),
    "action_rmse": _root_mean("action RMSE", "headline", "squared_action_error"),
    "sample_payoff": Measure("sampled payoff", score="payoff", over_paths="plain_mean"),
    "clipped_share": Measure("share clipped", "risk", SHARE, "clipped_share", over_steps="mean"),
    "final_inventory_rms": _root_mean("final inventory (RMS)", "risk", "squared_final_inventory"),
    "pnl_mean": Measure("P&L mean", "risk", score="pnl"),
    "pnl_std": Measure("P&L std", "risk", SIZE),
    "pnl_worst_5_percent": Measure("P&L, worst 5%", "risk"),
    "validation_payoff": Measure("validation payoff"),
    "last_regret": Measure("regret of the last policy, chosen or not", "own", SIZE),
    "last_lq_loss": Measure("LQ loss of the last policy", None, SIZE),
    "last_payoff": Measure("payoff of the last policy", "own"),
    "exploration_cost": Measure("payoff given up while training", "own", SIZE),
    "signal_rmse": _root_mean("signal RMSE", "own", "squared_signal_error"),
    "held_out_rmse": _root_mean("action RMSE on the reference's paths", "own", "squared_held_out"),
    "frozen_payoff": Measure("payoff of the frozen rule"),
    "frozen_regret": Measure("regret of the frozen rule", None, SIZE),
    "frozen_lq_loss": Measure("LQ loss of the frozen rule", "own", SIZE),
    "lq_loss_saved": Measure("LQ loss saved"),
    "gap_closed": Measure("share of that loss saved", "own", (-math.inf, 1.0)),
    "payoff_gain": Measure("payoff gained over the frozen rule", "own"),
    "sample_payoff_gain": Measure("sampled payoff gained over the frozen rule"),
    "payoff_gap_closed": Measure("that gain, as a share of the clipped reference's", "own"),
    "largest_correction": Measure(
        "largest correction", "own", SIZE, "largest_correction", "max", "max"
    ),
    "predicted_value": Measure("value that the critic predicts", "own", score="predicted_value"),
    "true_value": Measure("true value", "own"),
    "distance_from_log": _root_mean(
        "RMS distance from the logged actions", "own", "squared_distance"
    ),
    "share_outside_log": Measure(
        "share of time in states never logged", "own", SHARE, "outside_log"
    ),
}
OVER_STEPS = {measure.score: measure.over_steps for measure in MEASURES.values()}
# Every result has these, if only as unknown.
HEADLINE = ("payoff", "regret", "lq_loss", "action_rmse")


# These, and the curve's losses, are only as right as the answer key.
NEED_ANSWER = {
    *("regret", "lq_loss", "action_rmse", "exploration_cost", "true_value"),
    *("validation_regret", "validation_lq_loss", "last_regret", "last_lq_loss"),
    *("frozen_payoff", "frozen_regret", "frozen_lq_loss", "lq_loss_saved", "gap_closed"),
    *("payoff_gain", "payoff_gap_closed"),
}


def shown_in(table: str) -> list[str]:
    return [name for name, measure in MEASURES.items() if measure.shown == table]
