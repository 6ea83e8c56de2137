"""Checking a campaign's claims: a published figure, ours with its interval, and a verdict."""

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from operator import getitem
from pathlib import Path

import numpy as np

from brokerjax.errors import InputError
from brokerjax.evaluation.contrasts import Side, difference, ratio, ratio_over_seeds
from brokerjax.evaluation.statistics import Seeds, difference_over_seeds
from brokerjax.runs.diagnosis import kept_diagnosis
from brokerjax.runs.hardware import Hardware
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
    first, *second = map(test, folders)
    if not second:
        return first.summary()[claim.measure]
    return (difference if claim.minus else ratio)(first, second[0], claim.measure)


def _tested(folder: RunFolder) -> Side:
    config = judging_config(folder, {})
    return tested(folder, config, Hardware.for_config(config))


def verdict(claim: Claim, low: float, high: float) -> str:
    """`yes` and `no` need the whole interval on their side."""
    if not np.isfinite([low, high]).all():
        return "unclear"
    if claim.covers is not None:
        return "yes" if low <= claim.covers <= high else "no"
    floor = -np.inf if claim.above is None else claim.above
    ceiling = np.inf if claim.below is None else claim.below
    if floor < low and high < ceiling:
        return "yes"
    return "no" if high <= floor or ceiling <= low else "unclear"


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
        holds = verdict(claim, *np.array(ours["ci95"], float))
        rows.append(row | {"mean": ours["mean"], "ci95": ours["ci95"], "holds": holds})
    write_document(out / CLAIMS_FILE, {"claims": rows})
