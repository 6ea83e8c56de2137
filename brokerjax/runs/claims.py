"""Checking a campaign's claims: a published figure, ours with its interval, and a verdict."""

from collections.abc import Sequence
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np

from brokerjax.errors import InputError
from brokerjax.evaluation.statistics import describe, difference_over_seeds
from brokerjax.runs.diagnosis import kept_diagnosis
from brokerjax.runs.files import CLAIMS_FILE, write_document
from brokerjax.runs.folder import Record, RunFolder
from brokerjax.runs.sweep_file import Claim, SweepPoint


def _by_seed(folder: RunFolder, measure: str) -> dict[int, float]:
    source, *path = measure.split(".")
    runs = [run for run in folder.metrics()["runs"] if run["status"] == "done"]
    if source == "diagnosis":
        runs = kept_diagnosis(folder)["runs"]
    elif source == "curve":
        return {run["seed"]: float(np.mean(run["curve"][path[0]])) for run in runs}
    else:
        path = ["test", measure]
    return {run["seed"]: float(np.float64(reduce(getitem, path, run))) for run in runs}


def _estimate(claim: Claim, folder: RunFolder, other: RunFolder | None) -> Record:
    source, _, name = claim.measure.rpartition(".")
    only_paths_are_random = source == "reference" or folder.config().updates == 0
    if other is None and only_paths_are_random:
        metrics = folder.metrics()
        scores = metrics["reference"] if source == "reference" else metrics["runs"][0]["test"]
        return {"mean": scores[name], "ci95": scores["ci95"][name]}
    own = _by_seed(folder, claim.measure)
    if other is None:
        return describe(list(own.values()))
    theirs = _by_seed(other, claim.measure)
    if claim.minus:
        return difference_over_seeds(own, theirs)
    return describe([own[seed] / theirs[seed] for seed in own.keys() & theirs.keys()])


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
    rows = []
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
            ours = _estimate(claim, involved[0], involved[1] if involved[1:] else None)
        except KeyError:
            raise InputError(f"Point {claim.point} has no measure {claim.measure}.") from None
        holds = verdict(claim, *ours["ci95"])
        rows.append(row | {"mean": ours["mean"], "ci95": ours["ci95"], "holds": holds})
    write_document(out / CLAIMS_FILE, {"claims": rows})
