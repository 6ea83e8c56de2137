"""Tables of the published study."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import stats

from brokerjax.reporting.sweep_tables import claims_table
from tables.kept import Row, Rows, by_label, described, results, table

PUBLISHED_LOSS, PUBLISHED_RMSE = 7.18, 20.449  # the first is the optimum's payoff less the study's


def _each(losses: Sequence[float]) -> str:
    return ", ".join(f"{loss:.3g}" for loss in sorted(losses))


@table
def study() -> Rows:
    made = claims_table(results("paper", "claims"))
    yield from (made.header, *made.rows)


@table
def study_seeds() -> Rows:
    points = by_label("paper")
    yield "PPO", "inputs", "LQ loss of each seed"
    yield "`paper-ffnn`", "scaled", _each(points["paper-ffnn"]["regrets"])
    yield (
        "`paper-no-midprice`",
        "scaled, no midprice",
        _each(points["paper-no-midprice"]["regrets"]),
    )
    yield "the same", "raw, no midprice", _each(points["raw-inputs"]["regrets"])
    theirs = [described(run["lq_loss"]) for run in results("sb3")]
    yield "Stable-Baselines3 2.9", "raw, no midprice", ", ".join(theirs)


_FACTORS: dict[str, tuple[str, Callable[[Any], float]]] = {  # each runs from 0 to 1
    "network.scale_outputs": ("outputs scaled, not raw", float),
    "network.scale_inputs": ("inputs scaled, not raw", float),
    "epochs": ("790 gradient steps an update, not 79", np.log10),
    "learning_rate": ("learning rate 0.001, not 0.0001", lambda rate: np.log10(rate / 1e-4)),
    "discount": ("γ 1, not 0.99", lambda discount: (discount - 0.99) / 0.01),
    "gae_lambda": ("λ 0.99, not 0.9", lambda reach: np.log10(0.1 / (1 - reach))),
    "network.hidden": ("width 64, not 32", lambda widths: np.log2(widths[0] / 32)),
}


@table
def sensitivity() -> Rows:
    """One regression of log loss on all the settings."""
    points = [row for row in results("sensitivity") if not row["diverged"]]
    x = np.array([[*(f(p[f"agent.{k}"]) for k, (_, f) in _FACTORS.items()), 1] for p in points])
    slopes, (squares,), *_ = np.linalg.lstsq(x, np.log([p["regret"] for p in points]))
    spare = len(x) - len(slopes)
    reaches = stats.t.ppf(0.975, spare) * np.sqrt(squares / spare * np.diag(np.linalg.inv(x.T @ x)))
    yield "setting", "multiplies the LQ loss by", "95% interval"
    for (label, _), slope, reach in zip(_FACTORS.values(), slopes, reaches, strict=False):
        factor, low, high = (float(f"{np.exp(slope + side * reach):.2g}") for side in (0, -1, 1))
        yield label, f"{factor:g}", f"{low:g} to {high:g}"


@table
def sensitivity_claims() -> Rows:
    points = [row for row in results("sensitivity") if not row["diverged"]]
    tests: dict[str, Callable[[Row], bool]] = {
        "PPO loses money": lambda p: p["payoff"] < 0,
        "its action RMSE is over 10": lambda p: p["action_rmse"] > 10,
        "its LQ loss is over 1": lambda p: p["regret"] > 1,
        "its LQ loss is over the published 7.2": lambda p: p["regret"] > PUBLISHED_LOSS,
        "its action RMSE is over the published 20.4": lambda p: p["action_rmse"] > PUBLISHED_RMSE,
        "the critic explains over half of the variance": lambda p: p["explained_variance"] > 0.5,
        "the critic cannot be told from a coin": lambda p: (
            p["ranking_accuracy_ci95_low"] <= 0.5 <= p["ranking_accuracy_ci95_high"]
        ),
    }
    yield "statement", f"true in, of {len(points)}"
    yield from ((claim, str(sum(map(holds, points)))) for claim, holds in tests.items())
