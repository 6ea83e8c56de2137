"""A policy's measures and their errors, from its scores on each path. All in float64."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from brokerjax.evaluation.measures import HEADLINE, MEASURES, SHARE, SIZE
from brokerjax.evaluation.statistics import t_interval
from brokerjax.settings import Record

TAIL_SHARE = 0.05
# What chance and rounding allow a right answer key. A false alarm is meant to be one in a million.
_STANDARD_ERRORS, _UNMET_EVENTS, _ROUNDING = 5, 14, 1e-3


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
    """Scores on plain paths, and perhaps on shifted ones.

    `value` is the optimum's payoff or, with an `error`, a numerical reference's.
    """

    def __init__(
        self,
        scores: Mapping[str, ArrayLike],
        value: float | None = None,
        error: float | None = None,
    ) -> None:
        self._error = error
        self._scores = {name: np.asarray(values, np.float64) for name, values in scores.items()}
        ones = np.ones_like(next(iter(self._scores.values())))
        self._weights, self._value = self._scores.get("weight", ones), value
        self.is_plain = self._scores.get("is_plain", ones) > 0
        with np.errstate(invalid="ignore", over="ignore"):  # a diverged policy's scores
            self.estimates = {
                name: self._averaged(measure.over_paths, self._scores[measure.score])
                for name, measure in MEASURES.items()
                if measure.score in self._scores
            }
            if "clipped_share" in scores:  # a whole test, not a few scores
                self._complete()

    def _mean(self, values: np.ndarray) -> Estimate:
        if not np.ptp(values):  # the weights would only add noise
            return Estimate(values[0], np.zeros_like(values))
        return Estimate(np.mean(self._weights * values), self._weights * values)

    def _plain_mean(self, values: np.ndarray) -> Estimate:
        parts = np.where(self.is_plain, values, 0) / self.is_plain.mean()
        return Estimate(values[self.is_plain].mean(), parts)

    def _averaged(self, how: str, values: np.ndarray) -> Estimate:
        if how == "max":
            return Estimate(values[self.is_plain].max(), np.full_like(values, np.nan))
        mean = self._plain_mean(values) if how == "plain_mean" else self._mean(values)
        return mean.root() if how == "root_mean" else mean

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

    def _complete(self) -> None:
        """Add the measures that are derived from others, and mark as unknown those it lacks."""
        scores, count, unknown = self._scores, self.is_plain.sum(), np.nan * self._weights
        found = dict.fromkeys([*HEADLINE, "pnl_mean"], Estimate(np.nan, unknown)) | self.estimates
        pnl, found["payoff"] = scores.get("pnl", unknown), self._payoff("")
        squares = (pnl - found["pnl_mean"].value) ** 2 * count / (count - 1)
        found |= {
            "pnl_std": self._mean(squares).root(),
            "pnl_worst_5_percent": self._shortfall(pnl),
        }
        if "frozen_payoff" in scores:
            frozen, loss = self._payoff("frozen_"), self._mean(scores.get("frozen_regret", unknown))
            gain, saved = found["payoff"].minus(frozen), loss.minus(found["regret"])
            is_lq = "lq_loss" in scores
            found |= {
                "frozen_payoff": frozen,
                "frozen_regret": loss,
                "frozen_lq_loss": loss if is_lq else found["lq_loss"],
                "payoff_gain": gain,
                "sample_payoff_gain": self._plain_mean(scores["payoff"] - scores["frozen_payoff"]),
                "lq_loss_saved": saved if is_lq else found["lq_loss"],
                "gap_closed": saved.over(loss),
                "payoff_gap_closed": gain.over(self._payoff("reference_").minus(frozen)),
            }
        self.estimates = found

    @property
    def is_finite(self) -> bool:
        return all(np.isfinite(self._scores.get(name, 0)).all() for name in ("payoff", "pnl"))

    def is_sound(self, floor: ArrayLike) -> bool:
        """False if the closed loop exploded."""
        return self.is_finite and bool(self.estimates["sample_payoff"].value > np.asarray(floor))

    def _excess(self, regrets: np.ndarray) -> float | None:
        """What a policy gains on a numerical reference, if it is more than the error allows."""
        if self._error is None or self._value is None:
            return None
        chance = (
            _STANDARD_ERRORS / len(regrets) ** 0.5 + _UNMET_EVENTS / len(regrets)
        ) * regrets.std()
        return (
            -regrets.mean()
            if -regrets.mean() > self._error + chance + 1e-5 * abs(self._value)
            else None
        )

    def contradiction(self, player: str) -> str | None:
        """Why the answer key must be wrong, if payoff and regret do not sum to its value.

        As in Bernstein's bound, a second term allows for events too rare for any path to meet.
        """
        if self._value is None:
            return None
        payoffs, regrets = (self._scores[name][self.is_plain] for name in ("payoff", "regret"))
        if not np.isfinite(self._scores["regret"]).all():
            return f"The answer key gives {player} a regret that is NaN or infinite."
        gaps, loss = payoffs + regrets - self._value, np.sqrt(np.mean(regrets**2))
        gap, error = abs(gaps.mean()), gaps.std(ddof=1) / np.sqrt(len(gaps))
        if excess := self._excess(regrets):
            return (
                f"On its test paths {player} gained {excess:.2g} on the reference, so the answer "
                f"key is wrong that the optimum lies at most {self._error:.2g} above it."
            )
        allowed = (
            (self._error or 0)
            + _STANDARD_ERRORS * error
            + _UNMET_EVENTS / len(gaps) * (payoffs.std() + loss + gap)
            + _ROUNDING * (abs(self._value) + np.abs(payoffs).mean() + loss)
        )
        if gap <= allowed:
            return None
        return (
            f"By the answer key {player} earns {self._value - regrets.mean():.4g}, but on its "
            f"test paths it earned {payoffs.mean():.4g}, a gap that chance does not explain "
            f"(standard error {error:.2g}). So the key does not solve the game that `step` plays."
        )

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
        if self._error is not None and name in (
            "regret",
            "frozen_regret",
        ):  # a difference, of either sign
            return [value - reach, value + reach]
        if MEASURES[name].limits == SHARE:  # an event that no path met may still be possible
            return [max(value - reach, 0), min(value + (reach or 3 / count), 1)]
        if MEASURES[name].limits == SIZE and value > 0:  # on a log scale, since sizes are skewed
            return [value * np.exp(-reach / value), value * np.exp(reach / value)]
        return list(np.clip([value - reach, value + reach], *MEASURES[name].limits))

    def summary(self) -> Record:
        """Each measure, with its `standard_errors` and `ci95` over paths."""
        estimates = self.estimates.items()
        return {
            **{name: value for name, (value, _) in estimates},
            "standard_errors": {name: self.standard_error(parts) for name, (_, parts) in estimates},
            "ci95": {name: self._interval(name) for name, _ in estimates},
        }
