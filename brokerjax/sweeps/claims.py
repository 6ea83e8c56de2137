"""Checking a campaign's claims: a published figure, ours with its interval, and a verdict."""

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from operator import getitem
from pathlib import Path

import numpy as np

from brokerjax.errors import InputError
from brokerjax.evaluation.contrasts import Side, difference, ratio, ratio_over_seeds
from brokerjax.evaluation.measures import ANY, MEASURES, NEED_ANSWER, SIZE
from brokerjax.evaluation.statistics import Seeds, difference_over_seeds
from brokerjax.runs.diagnosis import kept_diagnosis
from brokerjax.runs.hardware import Hardware
from brokerjax.runs.judge import judge_of
from brokerjax.runs.judging import judging_config, tested
from brokerjax.settings import Record
from brokerjax.store.files import CLAIMS_FILE, write_document
from brokerjax.store.folder import RunFolder
from brokerjax.sweeps.file import Claim, SweepPoint


def _own_paths(folder: RunFolder, source: str, path: list[str]) -> Seeds:
    """A measure for which each seed draws its own paths, so that seeds cover their error too."""
    if source == "diagnosis":
        values = {run["seed"]: reduce(getitem, path, run) for run in kept_diagnosis(folder)["runs"]}
    else:
        runs = [run for run in folder.metrics()["runs"] if run["status"] == "done"]
        values = {run["seed"]: np.mean(np.array(run["curve"][path[0]], float)) for run in runs}
    return Seeds({seed: float(np.float64(value)) for seed, value in values.items()})


def _estimate(claim: Claim, folders: list[RunFolder], test: Callable[[RunFolder], Side]) -> Record:
    if any(folder.metrics()["answer_withheld"] for folder in folders):
        if claim.measure.rpartition(".")[2] in NEED_ANSWER:
            return {"mean": None, "ci95": [None, None]}
        if claim.measure == "payoff":
            claim = claim.model_copy(update={"measure": "sample_payoff"})
    (source, *path), metrics = claim.measure.split("."), folders[0].metrics()
    if source in ("diagnosis", "curve"):
        own, *other = (_own_paths(folder, source, path) for folder in folders)
        if not other:
            return own.describe()
        return (difference_over_seeds if claim.minus else ratio_over_seeds)(own, other[0])
    if len(folders) == 1 and source == "reference":
        (name,), scores = path, metrics["reference"]
        return {"mean": scores[name], "ci95": scores["ci95"][name]}
    if len(folders) == 1 and claim.measure in metrics["summary"]:
        return metrics["summary"][claim.measure]
    # How the errors of two points cancel shows only path by path, so they are scored again.
    first, *second = sides = list(map(test, folders))
    if not all(side.samples for side in sides):
        return {"mean": None, "ci95": [None, None]}
    if not second:
        return first.summary()[claim.measure]
    return (difference if claim.minus else ratio)(first, second[0], claim.measure)


def _tested(folder: RunFolder) -> Side:
    config = judging_config(folder, {})
    return tested(folder, judge_of(config, folder), config, Hardware.for_config(config))


def verdict(claim: Claim, low: float, high: float) -> str:
    """`yes` and `no` need the whole interval on their side."""
    if np.isnan([low, high]).any():
        return "unclear"
    if claim.covers is not None and not low <= claim.covers <= high:
        return "no"
    if claim.covers is not None:
        return "yes" if np.isfinite([low, high]).all() else "unclear"
    if (claim.above is None or claim.above < low) and (claim.below is None or high < claim.below):
        return "yes"
    floor = -np.inf if claim.above is None else claim.above
    ceiling = np.inf if claim.below is None else claim.below
    return "no" if high <= floor or ceiling <= low else "unclear"


def with_answer_error(
    claim: Claim, interval: Sequence[float], found: Sequence[Record]
) -> list[float]:
    """A regret from the optimum may exceed that from a numerical reference by its error."""
    low, high = np.array(interval, float)
    errors = [metrics["reference"]["value_error"] or 0 for metrics in found]
    if claim.measure not in ("regret", "last_regret") or not any(errors):
        return [low, high]
    if len(found) == 1:
        return [low, high + errors[0]]
    is_one_game = found[0]["config"]["game"] == found[1]["config"]["game"]
    own, theirs = (metrics["summary"][claim.measure]["mean"] for metrics in found)
    combine = np.subtract if claim.minus else np.divide
    hidden = [errors] if is_one_game else np.diag(errors)
    shifts = [0, *(combine(own + a, theirs + b) - combine(own, theirs) for a, b in hidden)]
    return [low + min(shifts), high + max(shifts)]


def with_diverged(claim: Claim, interval: Sequence[float], diverged: Sequence[int]) -> list[float]:
    """A seed that diverged may be as bad as can be, so the interval opens against its point."""
    low, high = np.array(interval, float)
    if claim.measure.startswith("reference."):
        return [low, high]
    limits = MEASURES[claim.measure].limits if claim.measure in MEASURES else None
    worse = 1 if limits == SIZE else -1 if limits == ANY and not claim.over else 0
    for direction in (own for own, count in zip((worse, -worse), diverged, strict=False) if count):
        low, high = low if direction > 0 else -np.inf, high if direction < 0 else np.inf
    return [low, high]


def check_claims(claims: Sequence[Claim], points: Sequence[SweepPoint], out: Path) -> None:
    """Write claims.json. A claim is `pending` until all seeds of its points have ended."""
    folders = {point.label: RunFolder(out / point.name) for point in points}
    rows, test = [], lru_cache(maxsize=4)(_tested)
    for claim in claims:
        row: Record = claim.model_dump() | {"mean": None, "ci95": [None, None], "diverged": 0}
        involved = [folders[label] for label in claim.labels]
        found = [folder.metrics() for folder in involved if folder.metrics_file.exists()]
        if sum(metrics["status"] in ("done", "diverged") for metrics in found) < len(involved):
            rows.append(row | {"holds": "pending"})
            continue
        row["diverged"] = sum(metrics["summary"]["diverged"] for metrics in found)
        if any(metrics["summary"]["diverged"] == metrics["summary"]["seeds"] for metrics in found):
            rows.append(row | {"holds": "unclear"})
            continue
        try:
            ours = _estimate(claim, involved, test)
        except KeyError:
            raise InputError(f"Point {claim.point} has no measure {claim.measure}.") from None
        ours = ours | {"ci95": with_answer_error(claim, ours["ci95"], found)}
        diverged = [metrics["summary"]["diverged"] for metrics in found]
        holds = verdict(claim, *with_diverged(claim, ours["ci95"], diverged))
        rows.append(row | {"mean": ours["mean"], "ci95": ours["ci95"], "holds": holds})
    write_document(out / CLAIMS_FILE, {"claims": rows})
