"""What the report says about a run or a sweep."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from matplotlib.figure import Figure

from brokerjax.errors import InputError
from brokerjax.evaluation.profile import Behaviour, effective_gains, record_behaviour
from brokerjax.evaluation.statistics import (
    Seeds,
    difference_over_seeds,
    path_reaches,
    with_path_error,
)
from brokerjax.exact.solution import solve_game
from brokerjax.pytrees import as_float32
from brokerjax.reporting import figures, tables
from brokerjax.reporting.tables import Record, Table
from brokerjax.rollout.policy import LinearPolicy, Policy
from brokerjax.rollout.randomness import Stream, stream_key
from brokerjax.runs.diagnosis import has_critic, usual_diagnosis
from brokerjax.runs.folder import RunFolder
from brokerjax.runs.loading import flatten
from brokerjax.runs.saved import saved_policies
from brokerjax.runs.sweep_summary import summary_rows

# A page stays readable, and quick to make, however large the sweep.
MOST_SEEDS = 10
MOST_CURVES = 8
MOST_COMPARISONS = 24
MOST_GAMES = 6
MOST_HEAT_MAPS = 6
_CAUTIOUS = "Intervals are at least 95%, over seeds and paths. `compare` gives narrower ones."


class Plot(NamedTuple):
    name: str  # of its file
    title: str
    figure: Figure
    caption: str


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
    return ("lq_loss", -1) if tables.has_answer(metrics) else ("payoff", 1)


def _curves(name: str, title: str, runs: Mapping[str, Record]) -> Iterator[Plot]:
    if learners := {k: m for k, m in runs.items() if m["runs"][0]["transitions"]}:
        caption = "The median and range over seeds."
        yield Plot(name, title, figures.learning_curves(learners), caption)


def behaviour_plots(folder: RunFolder) -> Iterator[Plot]:
    config = folder.config()
    game, (market, reference, _) = config.game, as_float32(solve_game(config.game))
    key, times = stream_key(Stream.TEST, config.evaluation.seed), np.arange(game.steps) * game.dt

    def watch(policy: Policy) -> Behaviour:
        behaviour: Behaviour = jax.device_get(
            jax.jit(record_behaviour)(market, reference, policy, key)
        )
        return behaviour

    seeds = [watch(policy) for policy in islice(saved_policies(folder, game).values(), MOST_SEEDS)]
    fits = [effective_gains(behaviour, game.action_limit) for behaviour in seeds]
    steps, learned = fits[0][0], np.stack([gains for _, gains in fits])
    optimal = np.asarray(reference.gains)[steps]
    yield Plot(
        "gains",
        "Learned and optimal gains",
        figures.gains(times[steps], game.horizon - times[steps], learned, optimal),
        "The linear rule that best fits the policy's actions at each time, on test paths.",
    )
    best = watch(LinearPolicy(reference.gains, game.dt))
    yield Plot(
        "sample-paths",
        "Sample paths",
        figures.sample_paths(times, seeds[0], best),
        "The first seed and the clipped reference on the first three test paths.",
    )
    yield Plot(
        "loss-over-time",
        "Where the loss arises",
        figures.loss_over_time(times, np.stack([seed.losses.mean(1) for seed in seeds])),
        f"The median and range over {len(seeds)} seeds, on {best.actions.shape[1]} test paths.",
    )


def _critic_sections(folder: RunFolder) -> Iterator[Section]:
    if not has_critic(folder.config()):
        return
    if (diagnosis := folder.diagnosis()) is None:
        try:
            folder.refuse_unnamed_code(folder.config())
        except InputError as error:
            yield Table("The critic was not tested", [], [], str(error))
            return
        diagnosis = usual_diagnosis(folder, MOST_SEEDS)
    yield tables.diagnosis_tables(diagnosis)[-1]
    caption = f"One dot for each state of {len(diagnosis['runs'])} seeds; the largest lie outside."
    yield Plot("ranking", "The ranking test", figures.ranking_scatter(diagnosis), caption)


def run_sections(folder: RunFolder) -> Iterator[Section]:
    metrics = folder.metrics()
    if metrics["runs"]:
        yield from tables.run_tables(metrics)
    if _tests(metrics):
        agent = metrics["config"]["agent"]["name"]
        yield from _curves("learning-curves", "Learning curve", {agent: metrics})
        if tables.has_answer(metrics):
            yield from behaviour_plots(folder)
        yield from _critic_sections(folder)
        name, sign = _yardstick(metrics)
        own = _Scored.of(metrics)
        rows = {
            label: _gap(*(own, _Scored({0: metrics["baselines"][key]}, False))[::sign], name=name)
            for key, label in tables.HEDGE_NAMES.items()
            if key != "no_hedge"  # it would flatten the scale
        }
        yield Plot(
            "against-hedges",
            "Against the simple hedges",
            figures.differences(rows, "expected payoff that the agent gains"),
            _CAUTIOUS,
        )
    settings = flatten({**metrics["config"], "environment": metrics["environment"]})
    yield Table("Config", ["key", "value"], [[k, str(v)] for k, v in settings.items()])


def _point_label(row: Record, keys: Sequence[str]) -> str:
    values = (f"{k.rpartition('.')[2]}={tables.number(row[k])}" for k in keys)
    return " ".join([row["point"].partition("-")[0], row["label"][:40], *values])


def _game_sections(out: Path, rows: Sequence[Record], of_game: str) -> Iterator[Section]:
    """`rows` are the scored points of one game, best first."""
    game = rows[0]["game"]
    keys = [k for k in tables.swept_keys(rows) if len({str(row[k]) for row in rows}) > 1]
    metrics = {
        _point_label(row, keys[:2]): RunFolder(out / row["point"]).metrics()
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


def sweep_sections(out: Path) -> Iterator[Section]:
    rows = summary_rows(out)
    yield from tables.claims_tables(out)
    yield tables.sweep_table(rows)
    if errors := [[row["point"], row["error"]] for row in rows if row["error"]]:
        yield Table("Failures", ["point", "error"], errors)
    scored = [row for row in rows if row["rank"] is not None]
    games = [list(group) for _, group in groupby(scored, itemgetter("game"))]
    for rivals in games[:MOST_GAMES]:
        of_game = f", game {rivals[0]['game']}" if len(games) > 1 else ""
        yield from _game_sections(out, rivals, of_game)
    if scored:
        for section in run_sections(RunFolder(out / scored[0]["point"])):
            yield section._replace(title=f"{scored[0]['point']}: {section.title}")
