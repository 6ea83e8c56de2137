"""One side's results less another's, or over them, with intervals over seeds and paths."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from brokerjax.evaluation.samples import Estimate, Sample
from brokerjax.evaluation.statistics import (
    Seeds,
    difference_over_seeds,
    paired_seeds,
    summarise_seeds,
    with_path_error,
)
from brokerjax.settings import Record


class Side(NamedTuple):
    samples: Mapping[int, Sample]  # by seed
    learns: bool
    diverged: Mapping[int, str] = MappingProxyType({})  # the seeds that are left out, and why

    def seeds(self, name: str) -> Seeds:
        values = {seed: sample.estimates[name].value for seed, sample in self.samples.items()}
        return Seeds(values, self.learns)

    def mean(self, name: str) -> Estimate:
        values, parts = zip(*(s.estimates[name] for s in self.samples.values()), strict=True)
        return Estimate(float(np.mean(values)), np.mean(parts, 0))

    def summary(self) -> Record:
        return summarise_seeds([sample.summary() for sample in self.samples.values()], self.learns)

    @property
    def paths(self) -> Sample:
        return next(iter(self.samples.values()))


def _reach(first: Side, second: Side, own: np.ndarray, theirs: np.ndarray) -> float:
    """Of the error in `own` less `theirs`. Paths that cannot be matched are assumed the worst."""
    if np.array_equal(first.paths.is_plain, second.paths.is_plain):
        return first.paths.reach(own - theirs)
    return first.paths.reach(own) + second.paths.reach(theirs)


def difference(first: Side, second: Side, name: str) -> Record:
    over_seeds = difference_over_seeds(first.seeds(name), second.seeds(name))
    reach = _reach(first, second, first.mean(name).parts, second.mean(name).parts)
    over_paths = [over_seeds["mean"] - reach, over_seeds["mean"] + reach]
    return with_path_error(over_seeds, reach) | {"ci95_over_paths": over_paths}


def ratio_over_seeds(first: Seeds, second: Seeds) -> Record:
    """The mean ratio over the seeds that both have."""
    shared = first.values.keys() & second.values.keys()
    pairs = paired_seeds(first, second) or {s: (first.values[s], second.values[s]) for s in shared}
    ratios = {seed: a / b if b else np.nan for seed, (a, b) in pairs.items()}
    return Seeds(ratios, first.learns or second.learns).describe()


def ratio(first: Side, second: Side, name: str) -> Record:
    over_seeds = ratio_over_seeds(first.seeds(name), second.seeds(name))
    own, theirs = first.mean(name), second.mean(name)
    reach = _reach(first, second, own.parts, over_seeds["mean"] * theirs.parts)
    return with_path_error(over_seeds, reach / (abs(theirs.value) or np.nan))
