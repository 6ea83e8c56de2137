"""What the report says about a run or a sweep."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from matplotlib.figure import Figure

from brokerjax.evaluation.profile import Behaviour, effective_gains, record_behaviour
from brokerjax.evaluation.statistics import describe, difference_over_seeds
from brokerjax.pytrees import as_float32
from brokerjax.reporting import figures, tables
from brokerjax.reporting.tables import Record, Table
from brokerjax.rollout.policy import LinearPolicy, Policy
from brokerjax.rollout.randomness import Stream, stream_key
from brokerjax.runs.assembly import market_of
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


class Plot(NamedTuple):
    name: str  # of its file
    title: str
    figure: Figure
    caption: str


Section = Plot | Table


def _test_values(metrics: Record, name: str) -> dict[int, float]:
    return {run["seed"]: run["test"][name] for run in metrics["runs"] if run["status"] == "done"}


def _yardstick(metrics: Record) -> tuple[str, int]:
    """The least noisy measure there is, and the sign that turns its differences into payoff."""
    return ("lq_loss", -1) if tables.has_answer(metrics) else ("payoff", 1)


def _curves(name: str, title: str, runs: Mapping[str, Record]) -> Iterator[Plot]:
    if learners := {k: m for k, m in runs.items() if m["runs"][0]["transitions"]}:
        caption = "The median and range over seeds."
        yield Plot(name, title, figures.learning_curves(learners), caption)


def behaviour_plots(folder: RunFolder) -> Iterator[Plot]:
    config = folder.config()
    game, market = config.game, as_float32(market_of(config.game))
    key, times = stream_key(Stream.TEST, config.evaluation.seed), np.arange(game.steps) * game.dt

    def watch(policy: Policy) -> Behaviour:
        behaviour: Behaviour = jax.device_get(jax.jit(record_behaviour)(market, policy, key))
        return behaviour

    seeds = [watch(policy) for policy in islice(saved_policies(folder).values(), MOST_SEEDS)]
    fits = [effective_gains(behaviour, game.action_limit) for behaviour in seeds]
    steps, learned = fits[0][0], np.stack([gains for _, gains in fits])
    optimal = np.asarray(market.reference.gains)[steps]
    yield Plot(
        "gains",
        "Learned and optimal gains",
        figures.gains(times[steps], game.horizon - times[steps], learned, optimal),
        "The linear rule that best fits the policy's actions at each time, on test paths.",
    )
    best = watch(LinearPolicy(market.reference.gains, game.dt))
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
    diagnosis = folder.diagnosis() or usual_diagnosis(folder, MOST_SEEDS)
    yield tables.diagnosis_tables(diagnosis)[-1]
    caption = f"One dot for each state of {len(diagnosis['runs'])} seeds; the largest lie outside."
    yield Plot("ranking", "The ranking test", figures.ranking_scatter(diagnosis), caption)


def run_sections(folder: RunFolder) -> Iterator[Section]:
    metrics = folder.metrics()
    if metrics["runs"]:
        yield from tables.run_tables(metrics)
    if payoffs := _test_values(metrics, "payoff"):
        agent = metrics["config"]["agent"]["name"]
        yield from _curves("learning-curves", "Learning curve", {agent: metrics})
        if tables.has_answer(metrics):
            yield from behaviour_plots(folder)
        yield from _critic_sections(folder)
        name, sign = _yardstick(metrics)
        own = np.array(list(_test_values(metrics, name).values()))
        rows = {
            label: describe(sign * (own - metrics["baselines"][key][name]))
            for key, label in tables.HEDGE_NAMES.items()
            if key != "no_hedge"  # it would flatten the scale
        }
        yield Plot(
            "against-hedges",
            "Against the simple hedges",
            figures.differences(rows, "expected payoff that the agent gains"),
            f"On common test paths, with 95% intervals over {len(payoffs)} seeds.",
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
            label: difference_over_seeds(*(_test_values(m, name) for m in (best, other)[::sign]))
            for label, other in others
        }
        yield Plot(
            f"game-{game}-comparisons",
            f"Against the first in rank{of_game}",
            figures.differences(gaps, "expected payoff given up"),
            f"Against {best_label}, with 95% intervals over seeds, paired where they match.",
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
