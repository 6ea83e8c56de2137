"""What the report says about a run or a sweep."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from brokerjax.config.sources import flatten
from brokerjax.errors import InputError
from brokerjax.evaluation.statistics import (
    Seeds,
    difference_over_seeds,
    path_reaches,
    with_path_error,
)
from brokerjax.reporting import figures, sweep_tables, tables
from brokerjax.reporting.conduct import MOST_SEEDS, Plot, conduct_plots
from brokerjax.reporting.numbers import number
from brokerjax.reporting.tables import Table
from brokerjax.runs.diagnosis import has_critic, usual_diagnosis
from brokerjax.settings import Record
from brokerjax.store.files import plain
from brokerjax.store.folder import RunFolder
from brokerjax.sweeps.summary import summary_rows

# A page stays readable, and quick to make, however large the sweep.
MOST_CURVES = 8
MOST_COMPARISONS = 24
MOST_GAMES = 6
MOST_HEAT_MAPS = 6
_CAUTIOUS = "Intervals are at least 95%, over seeds and paths. `compare` gives narrower ones."


Section = Plot | Table


def _tests(metrics: Record) -> dict[int, Record]:
    return {run["seed"]: run["test"] for run in metrics["runs"] if run["status"] == "done"}


class _Scored(NamedTuple):
    tests: Mapping[int, Record]
    learns: bool

    @classmethod
    def of(cls, metrics: Record) -> "_Scored":
        return cls(_tests(metrics), any(run["transitions"] for run in metrics["runs"]))


def _gap(first: _Scored, second: _Scored, *, name: str) -> Record:
    """From stored results alone, so the two sides' errors over paths are assumed not to cancel."""
    seeds = [Seeds({s: t[name] for s, t in tests.items()}, own) for tests, own in (first, second)]
    own, theirs = (path_reaches(list(side.tests.values()), name) for side in (first, second))
    return with_path_error(difference_over_seeds(*seeds), own + theirs[::-1])


def _yardstick(metrics: Record) -> tuple[str, int]:
    """The least noisy measure there is, and the sign that turns its differences into payoff."""
    return ("regret", -1) if tables.has_answer(metrics) else ("payoff", 1)


def _curves(name: str, title: str, runs: Mapping[str, Record]) -> Iterator[Plot]:
    if learners := {k: m for k, m in runs.items() if m["runs"][0]["transitions"]}:
        caption = "The median and range over seeds."
        yield Plot(name, title, figures.learning_curves(learners), caption)


def _diagnosis(folder: RunFolder) -> Record | None:
    if (stored := folder.diagnosis()) is not None or not has_critic(folder.config()):
        return stored
    return plain(usual_diagnosis(folder, MOST_SEEDS))


def _critic_sections(diagnosis: Record | None) -> Iterator[Section]:
    if diagnosis is not None:
        yield tables.diagnosis_tables(diagnosis)[-1]
        seeds = len(diagnosis["runs"])
        caption = f"One dot for each state of {seeds} seeds; the largest lie outside."
        yield Plot("ranking", "The ranking test", figures.ranking_scatter(diagnosis), caption)


def _unless_refused(title: str, part: Callable[[], Iterable[Section]]) -> list[Section]:
    """A folder whose code is missing or not trusted still gets the rest of its report."""
    try:
        return list(part())
    except InputError as error:
        return [Table(title, [], [], str(error))]


def _played(folder: RunFolder, metrics: Record) -> Iterator[Section]:
    plots = _unless_refused("The policy was not played", partial(conduct_plots, folder))
    with ThreadPoolExecutor(1) as meanwhile:  # the caller draws the plots on one core
        diagnosis = meanwhile.submit(_diagnosis, folder)
        agent = metrics["config"]["agent"]["name"]
        yield from _curves("learning-curves", "Learning curve", {agent: metrics})
        yield from plots
    critic = "The critic was not tested"
    yield from _unless_refused(critic, lambda: _critic_sections(diagnosis.result()))


def run_sections(folder: RunFolder) -> Iterator[Section]:
    metrics = folder.metrics()
    if _tests(metrics):
        yield Table("Main result", [], [], tables.main_result(metrics))
    if metrics["runs"]:
        yield from tables.run_tables(metrics)
    if _tests(metrics):
        yield from _played(folder, metrics)
        name, sign = _yardstick(metrics)
        own = _Scored.of(metrics)
        rules = sorted(metrics["baselines"].items(), key=lambda rule: -rule[1]["payoff"])
        rows = {  # the worst would flatten the scale
            label: _gap(*(own, _Scored({0: test}, False))[::sign], name=name)
            for label, test in rules[:-1] or rules
        }
        yield Plot(
            "against-hedges",
            "Against the simple rules",
            figures.differences(rows, "expected payoff that the agent gains"),
            _CAUTIOUS,
        )
    settings = flatten({**metrics["config"], "environment": metrics["environment"]})
    yield Table("Config", ["key", "value"], [[k, str(v)] for k, v in settings.items()])


def _point_label(row: Record, keys: Sequence[str]) -> str:
    values = (f"{k.rpartition('.')[2]}={number(row[k])}" for k in keys)
    numbered = re.match(r"\d+(?=-)", row["point"])
    return " ".join([numbered[0] if numbered else row["point"][-40:], row["label"][:40], *values])


def _game_sections(out: Path, rows: Sequence[Record], of_game: str) -> Iterator[Section]:
    """`rows` are the scored points of one game, best first."""
    game = rows[0]["game"]
    keys = [k for k in sweep_tables.swept_keys(rows) if len({str(row[k]) for row in rows}) > 1]
    metrics = {
        _point_label(row, keys[:2]): RunFolder(out / row["folder"]).metrics()
        for row in rows[:MOST_COMPARISONS]
    }
    leaders = dict(islice(metrics.items(), MOST_CURVES))
    yield from _curves(f"game-{game}-curves", f"The leading points{of_game}", leaders)

    (best_label, best), *others = metrics.items()
    name, sign = _yardstick(best)
    pairs = combinations(keys, 2) if len(keys) > 1 else ((key, "label") for key in keys)
    for index, (across, down) in enumerate(islice(pairs, MOST_HEAT_MAPS)):
        yield Plot(
            f"game-{game}-heat-map-{index}",
            f"{across} and {down}{of_game}",
            figures.heat_map(rows, across, down, name),
            "Each cell shows its point with the highest validation payoff.",
        )

    if others:
        gaps = {
            label: _gap(*map(_Scored.of, (best, other)[::sign]), name=name)
            for label, other in others
        }
        yield Plot(
            f"game-{game}-comparisons",
            f"Against the first in rank{of_game}",
            figures.differences(gaps, "expected payoff given up"),
            f"Against {best_label}. {_CAUTIOUS}",
        )


def frontier_sections(rows: Sequence[Record]) -> Iterator[Section]:
    """For a sweep over a game's penalty on risk: each label's mean against its spread."""
    key = next((k for k in sweep_tables.swept_keys(rows) if k.endswith("running_penalty")), None)
    scored = [
        row for row in rows if row["rank"] and None not in (row.get("pnl_std"), row.get(key or ""))
    ]
    if key is None or len({row[key] for row in scored}) < 2:
        return
    others, lines = [k for k in sweep_tables.swept_keys(rows) if k != key], defaultdict(list)
    for row in sorted(scored, key=itemgetter("label", key)):
        lines[" ".join([row["label"][:40], *(number(row[k]) for k in others)])].append(row)
    shown = dict(islice(lines.items(), MOST_CURVES))
    caption = (
        f"Points are marked with {key}. Bars are 95%, and common paths make them move together."
    )
    yield Plot("frontier", "Mean against risk", figures.frontier(shown, key), caption)
    yield sweep_tables.frontier_table(shown, key)


def sweep_sections(out: Path) -> Iterator[Section]:
    rows = summary_rows(out)
    if leaders := [row for row in rows if row["rank"] == 1][:MOST_GAMES]:
        results = (tables.main_result(RunFolder(out / row["folder"]).metrics()) for row in leaders)
        said = (
            f"First in rank, {r['point']}: {result}"
            for r, result in zip(leaders, results, strict=True)
        )
        yield Table("Main result", [], [], " ".join(said))
    yield from sweep_tables.claims_tables(out)
    yield from frontier_sections(rows)
    yield sweep_tables.sweep_table(rows)
    if errors := [[row["point"], row["error"]] for row in rows if row["error"]]:
        yield Table("Failures", ["point", "error"], errors)
    scored = [row for row in rows if row["rank"] is not None]
    games = [list(group) for _, group in groupby(scored, itemgetter("game"))]
    for rivals in games[:MOST_GAMES]:
        of_game = f", game {rivals[0]['game']}" if len(games) > 1 else ""
        yield from _game_sections(out, rivals, of_game)
    if scored:
        for section in run_sections(RunFolder(out / scored[0]["folder"])):
            if section.title != "Main result":
                yield section._replace(title=f"{scored[0]['point']}: {section.title}")
