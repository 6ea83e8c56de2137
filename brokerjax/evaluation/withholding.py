"""Taking an answer key that the paths contradict out of results."""

from collections.abc import Mapping

import numpy as np

from brokerjax.evaluation.measures import NEED_ANSWER
from brokerjax.evaluation.samples import Sample
from brokerjax.settings import PyTree


def contradiction(players: Mapping[str, Sample]) -> str | None:
    """One player's is enough, since they all have the same key."""
    return next(filter(None, (own.contradiction(name) for name, own in players.items())), None)


def _unknown(figures: PyTree) -> PyTree:
    if isinstance(figures, dict):
        return {key: _unknown(part) for key, part in figures.items()}
    return [None] * len(figures) if np.ndim(figures) else None


def without_answer(results: PyTree) -> PyTree:
    """At any depth, what rests on the key becomes unknown, and payoffs become the sampled ones."""
    if isinstance(results, list):
        return list(map(without_answer, results))
    if not isinstance(results, dict):
        return results
    return {
        key: _unknown(part)
        if key in NEED_ANSWER or key in ("answer", "value", "value_error")
        else without_answer(results.get(f"sample_{key}", part))
        for key, part in results.items()
    }
