"""A policy's measures and their errors, from its scores on each path. All in float64."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from brokerjax.evaluation.statistics import Record, cannot_be_negative, t_interval

TAIL_SHARE = 0.05


class Estimate(NamedTuple):
    """A number, whose error is that of the mean of its `parts`, one for each path.

    On common paths, parts can be added and subtracted to get the error of a combination.
    """

    value: float
    parts: np.ndarray

    def minus(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.parts - other.parts)

    def over(self, other: "Estimate") -> "Estimate":
        ratio = self.value / other.value if other.value else np.nan
        return Estimate(ratio, (self.parts - ratio * other.parts) / (other.value or np.nan))

    def root(self) -> "Estimate":
        root = np.sqrt(self.value)
        return Estimate(root, self.parts / (2 * root or np.inf))


class Sample:
    """Scores on plain paths, and perhaps on shifted ones. `value` is the optimum's payoff."""

    def __init__(self, scores: Mapping[str, ArrayLike], value: float | None = None) -> None:
        self._scores = {name: np.asarray(values, np.float64) for name, values in scores.items()}
        ones = np.ones_like(next(iter(self._scores.values())))
        self._weights, self._value = self._scores.get("weight", ones), value
        self.is_plain = self._scores.get("is_plain", ones) > 0
        is_test = {"payoff", "clipped_share"} <= scores.keys()
        with np.errstate(invalid="ignore", over="ignore"):  # a diverged policy's scores
            self.estimates = self._estimate() if is_test else self._means()

    def _mean(self, values: np.ndarray) -> Estimate:
        if not np.ptp(values):  # the weights would only add noise
            return Estimate(values[0], np.zeros_like(values))
        return Estimate(np.mean(self._weights * values), self._weights * values)

    def _plain_mean(self, values: np.ndarray) -> Estimate:
        parts = np.where(self.is_plain, values, 0) / self.is_plain.mean()
        return Estimate(values[self.is_plain].mean(), parts)

    def _means(self) -> dict[str, Estimate]:
        """Scores other than a test's: each is a mean, or if it is `squared_` the root of one."""
        return {
            name.removeprefix("squared_"): mean.root() if name.startswith("squared_") else mean
            for name, values in self._scores.items()
            for mean in [self._mean(values)]
        }

    def _payoff(self, policy: str) -> Estimate:
        """With an answer key, the value less the loss: the same mean, with far less noise."""
        if self._value is None:
            return self._mean(self._scores[f"{policy}payoff"])
        loss = self._mean(self._scores[f"{policy}regret"])
        return Estimate(self._value - loss.value, -loss.parts)

    def _shortfall(self, values: np.ndarray) -> Estimate:
        """The mean of the worst outcomes, written as a mean over all paths to get its error."""
        threshold = np.quantile(values[self.is_plain], TAIL_SHARE, method="inverted_cdf")
        beyond = self._mean(np.minimum(values - threshold, 0) / TAIL_SHARE)
        return beyond._replace(value=threshold + beyond.value)

    def _estimate(self) -> dict[str, Estimate]:
        scores, count = self._scores, self.is_plain.sum()
        unknown = np.full_like(self._weights, np.nan)
        pnl = scores.get("pnl", unknown)
        pnl_mean, finals = self._mean(pnl), [name for name in scores if name.startswith("final_")]
        found = {
            "payoff": self._payoff(""),
            **{name: self._mean(scores.get(name, unknown)) for name in ("regret", "lq_loss")},
            "action_rmse": self._mean(scores.get("squared_action_error", unknown)).root(),
            "sample_payoff": self._plain_mean(scores["payoff"]),
            "clipped_share": self._mean(scores["clipped_share"]),
            **{f"{name}_rms": self._mean(scores[name] ** 2).root() for name in finals},
            "pnl_mean": pnl_mean,
            "pnl_std": self._mean((pnl - pnl_mean.value) ** 2 * count / (count - 1)).root(),
            "pnl_worst_5_percent": self._shortfall(pnl),
        }
        for name, squares in scores.items():
            if named := re.fullmatch("squared_(.*)_error", name):
                found[f"{named[1]}_rmse"] = self._mean(squares).root()
        if (corrections := scores.get("largest_correction")) is not None:
            found["largest_correction"] = Estimate(corrections[self.is_plain].max(), unknown)
        if "frozen_payoff" in scores:
            frozen, loss = (
                self._payoff("frozen_"),
                self._mean(scores.get("frozen_lq_loss", unknown)),
            )
            gain, saved = found["payoff"].minus(frozen), loss.minus(found["lq_loss"])
            found |= {
                "frozen_payoff": frozen,
                "frozen_regret": loss,
                "frozen_lq_loss": loss,
                "payoff_gain": gain,
                "sample_payoff_gain": self._plain_mean(scores["payoff"] - scores["frozen_payoff"]),
                "lq_loss_saved": saved,
                "gap_closed": saved.over(loss),
                "payoff_gap_closed": gain.over(self._payoff("reference_").minus(frozen)),
            }
        return found

    def standard_error(self, parts: np.ndarray) -> float:
        """Plain and shifted paths come in fixed numbers, so only spread within each kind counts."""
        kinds = [kind for kind in (parts[self.is_plain], parts[~self.is_plain]) if kind.size]
        with np.errstate(invalid="ignore", over="ignore"):
            return float(np.sqrt(sum(kind.size * kind.var(ddof=1) for kind in kinds)) / parts.size)

    def reach(self, parts: np.ndarray) -> float:
        """Half the width of a 95% interval."""
        return t_interval(0, self.standard_error(parts), self.is_plain.sum() - 1)[1]

    def _interval(self, name: str) -> list[float]:
        (value, parts), count = self.estimates[name], self.is_plain.sum()
        if name in ("payoff", "frozen_payoff") and self._value is not None:
            losses = self._interval(name.replace("payoff", "regret"))
            return [self._value - bound for bound in reversed(losses)]
        reach = self.reach(parts)
        if name.startswith(("clipped_share", "share")):  # what no path met may still be rare
            return [max(value - reach, 0), min(value + (reach or 3 / count), 1)]
        if cannot_be_negative(name) and value > 0:  # errors of sizes are skewed like the sizes
            return [value * np.exp(-reach / value), value * np.exp(reach / value)]
        return [value - reach, value + reach]

    def summary(self) -> Record:
        """Each measure, with its `standard_errors` and `ci95` over paths."""
        estimates = self.estimates.items()
        return {
            **{name: value for name, (value, _) in estimates},
            "standard_errors": {name: self.standard_error(parts) for name, (_, parts) in estimates},
            "ci95": {name: self._interval(name) for name, _ in estimates},
        }
