"""Means and 95% intervals over paths, over seeds and over both. What is unknown is NaN.

Every seed meets the same test paths, so their error does not average out over seeds.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from brokerjax.evaluation.measures import ANY, HEADLINE, MEASURES
from brokerjax.settings import Record


def t_interval(centre: float, standard_error: float, freedom: float) -> list[float]:
    reach = special.stdtrit(freedom, 0.975) * standard_error
    return [centre - reach, centre + reach]


def describe(values: ArrayLike) -> Record:
    """The mean of independent values, their standard deviation and Student's interval."""
    sample = np.asarray(values, np.float64)
    mean = sample.mean() if sample.size else np.nan
    std = sample.std(ddof=1) if sample.size > 1 else np.nan
    error = std / np.sqrt(max(sample.size, 1))
    return {"mean": mean, "std": std, "ci95": t_interval(mean, error, sample.size - 1)}


def wilson_interval(successes: float, trials: int) -> list[float]:
    z = special.ndtri(0.975)
    centre = (successes + z**2 / 2) / (trials + z**2)
    reach = z * np.sqrt(successes * (trials - successes) / trials + z**2 / 4) / (trials + z**2)
    return [centre - reach, centre + reach]


class Seeds(NamedTuple):
    """One number for each seed. Only the seeds of an agent that `learns` differ."""

    values: Mapping[int, float]
    learns: bool = True

    def describe(self) -> Record:
        described = describe(list(self.values.values()))
        if self.learns or not self.values:
            return described
        return described | {"std": 0.0, "ci95": [described["mean"]] * 2}


def paired_seeds(first: Seeds, second: Seeds) -> dict[int, tuple[float, float]] | None:
    """Both numbers for each seed, if the seeds match. A controller matches any."""
    if first.learns and second.learns and first.values.keys() != second.values.keys():
        return None

    def at(side: Seeds, seed: int) -> float:
        return side.values[seed] if side.learns else next(iter(side.values.values()))

    seeds = (first if first.learns else second).values
    return {seed: (at(first, seed), at(second, seed)) for seed in seeds}


def difference_over_seeds(first: Seeds, second: Seeds) -> Record:
    """Mean of `first` less mean of `second`: paired if the seeds match, else Welch's."""
    if (pairs := paired_seeds(first, second)) is not None:
        differences = {seed: a - b for seed, (a, b) in pairs.items()}
        paired = Seeds(differences, first.learns or second.learns).describe()
        return {"mean": paired["mean"], "ci95": paired["ci95"], "paired": True}
    a, b = first.describe(), second.describe()
    counts = np.array([len(first.values), len(second.values)])
    variances = np.array([a["std"], b["std"]]) ** 2 / counts
    with np.errstate(invalid="ignore"):
        freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    mean = a["mean"] - b["mean"]
    interval = t_interval(mean, variances.sum() ** 0.5, freedom)
    return {"mean": mean, "ci95": interval, "paired": False}


def with_path_error(
    over_seeds: Record, reaches: ArrayLike, limits: tuple[float, float] = ANY
) -> Record:
    """Widen an interval over seeds by how far the paths' error `reaches` below and above."""
    mean, (low, high) = over_seeds["mean"], over_seeds["ci95"]
    limits = ANY if mean < limits[0] else limits  # a numerical reference can be beaten
    below, above = np.hypot([mean - low, high - mean], reaches)
    return over_seeds | {
        "ci95": list(np.clip([mean - below, mean + above], *limits)),
        "ci95_over_seeds": list(np.clip([low, high], *limits)),
    }


def path_reaches(tests: Sequence[Record], name: str) -> np.ndarray:
    """How far the error of a mean over seeds on common paths reaches below and above it.

    It is the mean of the seeds' own reaches: exact if they err together, and otherwise too wide.
    """
    bounds = [test.get("ci95", {}).get(name, [None, None]) for test in tests]
    values = np.array([[test.get(name)] for test in tests], float)
    reaches = np.abs(np.array(bounds, float).reshape(-1, 2) - values.reshape(-1, 1))
    return np.nan_to_num(reaches.sum(0) / max(len(tests), 1))


def summarise_measure(tests: Sequence[Record], name: str, learns: bool) -> Record:
    seeds = Seeds(dict(enumerate(np.array([test.get(name) for test in tests], float))), learns)
    return with_path_error(seeds.describe(), path_reaches(tests, name), MEASURES[name].limits)


def summarise_seeds(tests: Sequence[Record], learns: bool) -> Record:
    """Each number in the seeds' measures, described over seeds and paths together."""
    names = dict.fromkeys(HEADLINE)
    for test in tests:
        names |= dict.fromkeys(name for name, value in test.items() if not isinstance(value, dict))
    return {name: summarise_measure(tests, name, learns) for name in names}
