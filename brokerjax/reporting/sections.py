"""What the report says about a run or a sweep."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import combinations, groupby, islice
from operator import itemgetter
from pathlib import Path

from brokerjax.config.sources import flatten
from brokerjax.errors import InputError
from brokerjax.evaluation.gains import as_test
from brokerjax.evaluation.statistics import (
    Seeds,
    difference_over_seeds,
    path_reaches,
    with_path_error,
)
from brokerjax.reporting import figures, sweep_tables, tables
from brokerjax.reporting.axes import WARNING_COLOUR
from brokerjax.reporting.conduct import MOST_SEEDS, Plot, conduct_plots, rules_on_curve_paths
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


def _gap(first: Record, second: Record, *, name: str) -> Record:
    """From two runs' metrics alone, so their errors over paths are assumed not to cancel.

    Payoffs are taken as gains over one rule, which removes the noise that they share with it.
    """
    rule, seeds, reaches = tables.best_baseline(first), [], []
    is_same_test = first["config"]["evaluation"] == second["config"]["evaluation"]
    for metrics in (first, second):
        runs = {run["seed"]: run for run in metrics["runs"] if run["status"] == "done"}
        tests = {seed: run["test"] for seed, run in runs.items()}
        if name == "payoff" and rule is not None and is_same_test:
            tests = {seed: as_test(run["payoff_over"][rule]) for seed, run in runs.items()}
        learns = any(run["transitions"] for run in metrics["runs"])
        seeds.append(Seeds({seed: test[name] for seed, test in tests.items()}, learns))
        reaches.append(path_reaches(list(tests.values()), name))
    found = with_path_error(difference_over_seeds(*seeds), reaches[0] + reaches[1][::-1])
    return plain(found | {"diverged": first["summary"]["diverged"] + second["summary"]["diverged"]})


def _curves(name: str, title: str, runs: Mapping[str, Record], folder: RunFolder) -> Iterator[Plot]:
    """Of the learners among `runs` that have the same validation paths as the run in `folder`."""
    paths = folder.keys()["evaluation.validation_paths"]
    if learners := {
        label: metrics
        for label, metrics in runs.items()
        if any(run["transitions"] or run["status"] != "done" for run in metrics["runs"])
        and metrics["config"]["evaluation"]["validation_paths"] == paths
    }:
        rules: dict[str, Record] = {}
        with suppress(InputError):  # the section on the policy's play says why
            rules = rules_on_curve_paths(folder)
        caption = "The median and range over seeds. The rules are scored on the same paths."
        if any(metrics["summary"]["diverged"] for metrics in learners.values()):
            caption += " A cross is where a seed diverged. It counts as the worst in the median."
        yield Plot(name, title, figures.learning_curves(learners, rules), caption)


def _flagged(sections: Iterable[Section], warning: str | None) -> Iterator[Section]:
    """The warning goes in each figure itself, which may be shown without its page."""
    for section in sections:
        if warning and isinstance(section, Plot):
            section.figure.suptitle(warning, color=WARNING_COLOUR, size=9)
        yield section


def _divergence(rows: Sequence[Record]) -> str | None:
    if not (failed := [row for row in rows if row["diverged"]]):
        return None
    named = [f"{row['diverged']} of {row['seeds']} in {row['point'][-24:]}" for row in failed[:3]]
    return f"Seeds diverged: {', '.join(named)}" + ", and more" * (len(failed) > 3)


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


def _played(folder: RunFolder, curves: Iterable[Section]) -> Iterator[Section]:
    plots = _unless_refused("The policy was not played", partial(conduct_plots, folder))
    plots = [*curves, *plots]
    with ThreadPoolExecutor(1) as meanwhile:  # the caller draws the plots on one core
        diagnosis = meanwhile.submit(_diagnosis, folder)
        yield from plots
    critic = "The critic was not tested"
    yield from _unless_refused(critic, lambda: _critic_sections(diagnosis.result()))


def _run_figures(folder: RunFolder, metrics: Record) -> Iterator[Section]:
    agent = metrics["config"]["agent"]["name"]
    curves = _curves("learning-curves", "Learning curve", {agent: metrics}, folder)
    yield from _played(folder, curves) if _tests(metrics) else curves
    if gains := tables.gains_shown(metrics):
        diverged = {"diverged": metrics["summary"]["diverged"]}
        rows = {tables.rule_label(name, metrics): gain | diverged for name, gain in gains.items()}
        figure = figures.differences(rows, "expected payoff that the agent gains")
        caption = "Differences on common test paths, with 95% intervals."
        yield Plot("against-hedges", "Against the rules", figure, caption)


def run_sections(folder: RunFolder) -> Iterator[Section]:
    metrics = folder.metrics()
    if metrics["runs"]:
        yield Table("Main result", [], [], tables.main_result(metrics))
        yield from tables.run_tables(metrics)
        counts = metrics["summary"]
        warning = f"{counts['diverged']} of {counts['seeds']} seeds diverged" * bool(
            counts["diverged"]
        )
        yield from _flagged(_run_figures(folder, metrics), warning)

    settings = flatten({**metrics["config"], "environment": metrics["environment"]})
    yield Table("Config", ["key", "value"], [[k, str(v)] for k, v in settings.items()])


def _point_label(row: Record, keys: Sequence[str]) -> str:
    values = (f"{k.rpartition('.')[2]}={number(row[k])}" for k in keys)
    numbered = re.match(r"\d+(?=-)", row["point"])
    return " ".join([numbered[0] if numbered else row["point"][-40:], row["label"][:40], *values])


def _game_sections(out: Path, rows: Sequence[Record], of_game: str) -> Iterator[Section]:
    """`rows` are the points of one game whose seeds have ended, best first."""
    game = rows[0]["game"]
    keys = [k for k in sweep_tables.swept_keys(rows) if len({str(row[k]) for row in rows}) > 1]
    metrics = {
        _point_label(row, keys[:2]): RunFolder(out / row["folder"]).metrics()
        for row in rows[:MOST_COMPARISONS]
    }
    leaders = dict(islice(metrics.items(), MOST_CURVES))
    yield from _curves(
        f"game-{game}-curves",
        f"The leading points{of_game}",
        leaders,
        RunFolder(out / rows[0]["folder"]),
    )

    (best_label, best), *others = metrics.items()
    # Regret is the least noisy measure there is. The sign turns its differences into payoff.
    is_solved = all(row["regret"] is not None for row in rows if row["payoff"] is not None)
    name, sign = ("regret", -1) if is_solved else ("payoff", 1)
    pairs = combinations(keys, 2) if len(keys) > 1 else ((key, "label") for key in keys)
    for index, (across, down) in enumerate(islice(pairs, MOST_HEAT_MAPS)):
        yield Plot(
            f"game-{game}-heat-map-{index}",
            f"{across} and {down}{of_game}",
            figures.heat_map(rows, across, down, name),
            "Each cell shows its point with the highest validation payoff.",
        )

    if others and _tests(best):
        gaps = {
            tables.with_divergence(label, other["summary"]): _gap(*(best, other)[::sign], name=name)
            if _tests(other)
            else None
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
    yield from _flagged(frontier_sections(rows), _divergence(rows))
    yield sweep_tables.sweep_table(rows)
    if errors := [[row["point"], row["error"]] for row in rows if row["error"]]:
        yield Table("Failures", ["point", "error"], errors)
    if warnings := [[row["point"], row["warning"]] for row in rows if row["warning"]]:
        yield Table("Warnings", ["point", "warning"], warnings)
    scored = [row for row in rows if row["rank"] is not None]
    ended = [row for row in rows if row["rank"] is not None or row["status"] == "diverged"]
    games = [list(group) for _, group in groupby(ended, itemgetter("game"))]
    for rivals in games[:MOST_GAMES]:
        of_game = f", game {rivals[0]['game']}" if len(games) > 1 else ""
        yield from _flagged(_game_sections(out, rivals, of_game), _divergence(rivals))
    if scored:
        for section in run_sections(RunFolder(out / scored[0]["folder"])):
            if section.title != "Main result":
                yield section._replace(title=f"{scored[0]['point']}: {section.title}")
