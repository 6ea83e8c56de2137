"""Did the agent beat a rule? Its payoff less the rule's, path by path."""

from collections.abc import Mapping, Sequence

import numpy as np

from brokerjax.evaluation.samples import Sample
from brokerjax.evaluation.statistics import path_reaches, summarise_measure
from brokerjax.settings import Record

# The sampled gain takes the other's place if the answer key is withheld.
_MEASURES = ("payoff", "sample_payoff")


def paired_gains(sample: Sample, rules: Mapping[str, Sample]) -> Record:
    """One policy's `payoff_over` and `sample_payoff_over`, on common paths."""

    def gain(rule: Sample, name: str) -> Record:
        mean, parts = sample.estimates[name].minus(rule.estimates[name])
        return {"mean": mean, "ci95": [mean - sample.reach(parts), mean + sample.reach(parts)]}

    return {
        f"{name}_over": {k: gain(rule, name) for k, rule in rules.items()} for name in _MEASURES
    }


def unpaired_gains(test: Record, rules: Mapping[str, Record]) -> Record:
    """The same from stored figures alone, with wider intervals."""

    def gain(rule: Record, name: str) -> Record:
        mean = test[name] - rule[name]
        below, above = path_reaches([test], name) + path_reaches([rule], name)[::-1]
        return {"mean": mean, "ci95": [mean - below, mean + above]}

    return {
        f"{name}_over": {k: gain(r, name) for k, r in rules.items() if r.get(name) is not None}
        for name in _MEASURES
    }


def as_test(gain: Record) -> Record:
    return {"payoff": gain["mean"], "ci95": {"payoff": gain["ci95"]}}


def summarise_gains(runs: Sequence[Record], learns: bool) -> Record:
    """For each rule, over the seeds that are done and the paths."""
    gains = [run["payoff_over"] for run in runs if run["status"] == "done"]

    def over(rule: str) -> Record:
        tests = [as_test(own[rule]) for own in gains]
        found = summarise_measure(tests, "payoff", learns)
        reaches = path_reaches(tests, "payoff") * np.array([-1, 1])
        return found | {"ci95_over_paths": list(found["mean"] + reaches)}

    return {rule: over(rule) for rule in gains[0]} if gains else {}
