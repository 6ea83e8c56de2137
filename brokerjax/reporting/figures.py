"""The report's figures. Each takes plain data and returns a Matplotlib figure."""

from collections.abc import Mapping, Sequence
from itertools import cycle, product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from brokerjax.evaluation.profile import Profile, telling_variables
from brokerjax.game.base import Game
from brokerjax.reporting.axes import WARNING_COLOUR, band, log_scale, panels, signed_scale
from brokerjax.reporting.numbers import estimate, number
from brokerjax.reporting.tables import has_answer, with_divergence
from brokerjax.settings import Record

_HEAT_MAP_CELLS = 20
_MOST_PANELS = 4  # of actions, and twice as many of variables


def _learning_curve(axes: Axes, metrics: Record, measure: str, origin: float, colour: str) -> Any:
    """A seed that diverged counts as the worst there can be, and is marked where it stopped."""
    runs, (worst, edge) = metrics["runs"], (np.inf, 1) if measure == "regret" else (-np.inf, 0)
    curves = [run["curve"] for run in runs if run["status"] == "done"]
    stops = [run["transitions"] for run in runs if run["status"] != "done"]
    place: Record = {"transform": axes.get_xaxis_transform(), "clip_on": False}
    (line,) = axes.plot(stops, [edge] * len(stops), "x", color=colour, **place)
    if curves:
        x, values = curves[0]["transitions"], [curve[f"validation_{measure}"] for curve in curves]
        kept = np.array(values, float) - origin
        axes.fill_between(x, kept.min(0), kept.max(0), color=colour, alpha=0.2, lw=1)
        if len(curves) > len(stops):
            everyone = np.vstack([kept, np.full((len(stops), len(x)), worst)])
            (line,) = axes.plot(x, np.median(everyone, 0), marker=".", color=colour)
    return line


def learning_curves(runs: Mapping[str, Record], rules: Mapping[str, Record]) -> Figure:
    """`runs` are metrics in one game, and `rules` have their means on the curves' own paths."""
    (figure, (axes,)), first = panels(1, 4), next(iter(runs.values()))
    measure = "regret" if all(map(has_answer, runs.values())) else "payoff"
    rival = max(rules, key=lambda name: rules[name]["payoff"], default=None)
    origin, title = 0.0, measure
    if measure == "payoff" and rival is not None:
        origin, title = rules[rival]["payoff"], f"payoff gained over {rival}"
    lines = {
        with_divergence(label, metrics["summary"]): _learning_curve(
            axes, metrics, measure, origin, f"C{n}"
        )
        for n, (label, metrics) in enumerate(runs.items())
    }
    levels = {name: means[measure] - origin for name, means in rules.items()}
    for (name, level), dash in zip(
        levels.items(), cycle(["--", ":", "-.", (0, (1, 4))]), strict=False
    ):
        if measure == "payoff" or level > 1e-6 * max(levels.values()):
            lines[name] = axes.axhline(level, color="0.35", lw=1, ls=dash)
    paths = first["config"]["evaluation"]["validation_paths"]
    axes.set(xlabel="transitions a seed", ylabel=f"{title}, on {paths} validation paths")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_xlim(left=0)
    ends = [
        run["curve"][f"validation_{measure}"][-1] - origin
        for metrics in runs.values()
        for run in metrics["runs"]
        if run["status"] == "done"
    ]
    if measure == "payoff":
        signed_scale(axes, "y", [np.median(np.abs(ends)) if ends else 0, *levels.values()])
    elif ends or levels:
        log_scale(axes)
    columns = int(np.clip(120 // (8 + max(map(len, lines))), 1, 5))
    figure.set_figheight(4 + 0.2 * -(-len(lines) // columns))
    figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=columns)
    return figure


def _label(name: str) -> str:
    return name.replace("_", " ")


def gains(game: Game, steps: np.ndarray, fits: Mapping[str, tuple[Any, Any]]) -> Figure:
    """Each fit is a gain as learned, [seeds, steps], and as it should be."""
    (figure, grid), times = panels(max(len(fits), 1), 2.8), steps * game.dt
    for axes, (name, (learned, optimal)) in zip(grid, fits.items(), strict=False):
        # A gain that grows like 1 / time left would hide everything before the end.
        soars = abs(optimal[-1]) > 5 * np.abs(optimal[: len(optimal) // 2 + 1]).max()
        weight, unit = (game.horizon - times, " × time left") if soars else (1, "")
        band(axes, times, learned * weight, label="learned: median and range of seeds")
        axes.plot(times, optimal * weight, "k--", lw=1, label="optimal")
        axes.axhline(0, color="0.85", lw=0.8, zorder=0)
        axes.set(title=_label(name), xlabel="time", ylabel=f"gain{unit}")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def _moving(profile: Profile) -> list[int]:
    return np.flatnonzero(np.ptp(profile.x, (0, 2))).tolist() or [0]


def sample_paths(game: Game, players: Mapping[str, Profile]) -> Figure:
    actions = range(len(game.action_names))[:_MOST_PANELS]
    variables = _moving(next(iter(players.values())))[: 2 * _MOST_PANELS]
    names = [*(game.action_names[i] for i in actions), *(game.state_names[i] for i in variables)]
    (figure, grid), times = panels(len(names), 2.4, across=3), np.arange(game.steps) * game.dt
    for (player, profile), dash in zip(players.items(), "-:", strict=False):
        series = [
            *(profile.actions[..., i] for i in actions),
            *(profile.x[:, i] for i in variables),
        ]
        for axes, name, values in zip(grid, names, series, strict=True):
            axes.set_prop_cycle(None)
            axes.plot(times, values[:, :3], ls=dash, lw=1)[0].set_label(player)
            axes.set(xlabel="time", ylabel=_label(name))
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def mean_paths(game: Game, players: Mapping[str, Profile], variables: Sequence[int]) -> Figure:
    (figure, grid), times = panels(len(variables)), np.arange(game.steps) * game.dt
    for axes, index in zip(grid, variables, strict=True):
        for (name, profile), dash in zip(players.items(), "-:", strict=False):
            low, middle, high = np.quantile(profile.x[:, index], [0.1, 0.5, 0.9], axis=-1)
            (line,) = axes.plot(times, middle, ls=dash, label=name)
            axes.fill_between(times, low, high, color=line.get_color(), alpha=0.15, lw=0)
        axes.set(xlabel="time", ylabel=_label(game.state_names[index]))
    grid[0].legend()
    return figure


def actions_against_state(game: Game, players: Mapping[str, Profile]) -> Figure:
    """Halfway through, each action against the variables that go most with the actions."""
    step, own = game.steps // 2, next(iter(players.values()))
    variables = sorted(telling_variables(own, step)[:_MOST_PANELS]) or [0]
    actions = range(len(game.action_names))[:_MOST_PANELS]
    figure, grid = panels(len(actions) * len(variables), 2.4, across=len(variables))
    for axes, (action, variable) in zip(grid, product(actions, variables), strict=True):
        for (name, profile), marker in zip(players.items(), "o+", strict=False):
            points = profile.x[step, variable], profile.actions[step, :, action]
            axes.plot(*points, marker, ms=3, label=name)
        axes.set(
            xlabel=_label(game.state_names[variable]), ylabel=_label(game.action_names[action])
        )
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def loss_over_time(times: np.ndarray, losses: np.ndarray) -> Figure:
    """`losses` is [seeds, steps]."""
    figure, (axes,) = panels(1)
    band(axes, times, losses.cumsum(1))
    axes.set(xlabel="time", ylabel="regret so far")
    return figure


def ranking_scatter(diagnosis: Record) -> Figure:
    figure, grid = panels(len(diagnosis["ranking"]), 4)
    for axes, (form, found) in zip(grid, diagnosis["ranking"].items(), strict=True):
        truth, critic = (
            np.concatenate([run["pairs"][form][view] for run in diagnosis["runs"]])
            for view in ("monte_carlo", "critic")
        )
        is_right, empty = truth * critic > 0, found["accuracy_without_critic"]
        for chosen, colour, name in ((is_right, "C0", "right"), (~is_right, "C3", "wrong")):
            axes.scatter(truth[chosen], critic[chosen], s=8, color=colour, label=name, lw=0)
        axes.axhline(0, color="0.7", lw=0.8)
        axes.axvline(0, color="0.7", lw=0.8)
        # The last steps' differences dwarf the rest.
        x_reach, y_reach = (1.5 * np.quantile(np.abs(v), 0.95) or 1 for v in (truth, critic))
        axes.set(xlim=(-x_reach, x_reach), ylim=(-y_reach, y_reach))
        axes.set(
            title=f"{form.replace('_', '-')}: {found['accuracy']:.0%} right, {empty:.0%} without"
        )
        axes.set(xlabel="true difference in payoff", ylabel="the critic's difference")
        axes.locator_params(nbins=4)
    grid[0].legend()
    return figure


def differences(rows: Mapping[str, Record | None], label: str) -> Figure:
    """A mean and its interval for each row. None stands for one whose seeds all diverged."""
    figure, (axes,) = panels(1, 1.2 + 0.35 * len(rows))
    for position, row in enumerate(rows.values()):
        text, colour = "diverged", WARNING_COLOUR
        if row is not None and row.get("diverged"):
            axes.plot(row["mean"], position, "x", color=colour)
            text = "survivors alone"
        elif row is not None:
            axes.plot(np.array(row["ci95"], float), [position] * 2, color="C0")
            axes.plot(row["mean"], position, "o", color="C0")
            text, colour = estimate(row["mean"], row["ci95"]), "black"
        axes.text(
            1.02, position, text, color=colour, va="center", transform=axes.get_yaxis_transform()
        )
    axes.plot([0, 0], [-0.5, len(rows) - 0.5], color="0.5", lw=0.8)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set(xlabel=label, ylim=(len(rows) - 0.5, -0.5))
    signed_scale(axes, "x", [row["mean"] for row in rows.values() if row is not None])
    return figure


def _levels(rows: Sequence[Record], key: str) -> tuple[list[str], list[int]]:
    """Labels along one axis and each row's place on it. Many numbers are binned by rank."""
    values = [row[key] for row in rows]
    if not all(type(value) in (int, float) for value in values):
        labels = sorted(set(map(number, values)))
        return labels, [labels.index(number(value)) for value in values]
    distinct = sorted(set(values))
    bins = np.array_split(distinct, len(distinct) if len(distinct) <= _HEAT_MAP_CELLS else 6)
    labels = [f"{b[0]:.3g}" if len(b) == 1 else f"{b[0]:.2g} to {b[-1]:.2g}" for b in bins]
    return labels, list(np.searchsorted([b[-1] for b in bins], values))


def heat_map(rows: Sequence[Record], across: str, down: str, measure: str) -> Figure:
    """Each cell shows the test `measure` of its first row; `rows` come best first."""
    (x_labels, xs), (y_labels, ys) = _levels(rows, across), _levels(rows, down)
    firsts = {(y, x): row for row, x, y in reversed(list(zip(rows, xs, ys, strict=True)))}
    losses = np.full((len(y_labels), len(x_labels)), np.nan)
    for cell, row in firsts.items():
        losses[cell] = np.nan if row["diverged"] else row[measure]
    is_whole, title = np.isfinite(losses), "test regret"
    if measure == "payoff":  # good payoffs differ only in late digits
        losses = np.max(losses, where=is_whole, initial=-np.inf) - losses
        title = "test payoff below the best cell's"
    positive = losses[losses > 0] if (losses > 0).any() else np.ones(1)
    least, most = positive.min() / 2, positive.max()  # a log scale has no room for zero
    figure, (axes,) = panels(1, 1.4 + 0.4 * len(y_labels))
    colours: Any = {"norm": LogNorm(least, most), "cmap": "viridis_r"}
    image = axes.imshow(np.maximum(losses, least), aspect="auto", **colours)
    for (y, x), row in firsts.items():
        text, colour = f"{row['diverged']} of {row['seeds']}\ndiverged", WARNING_COLOUR
        if is_whole[y, x]:
            text = f"{losses[y, x]:.2g}"
            colour = "white" if losses[y, x] > np.sqrt(least * most) else "black"
        axes.text(x, y, text, ha="center", va="center", color=colour, size=7)

    axes.set_xticks(range(len(x_labels)), x_labels, rotation=30, ha="right")
    axes.set_yticks(range(len(y_labels)), y_labels)
    axes.set(xlabel=across, ylabel=down)
    ticks = np.geomspace(least, most, 4)
    bar = figure.colorbar(image, label=title, ticks=ticks, format="{x:.2g}")

    bar.minorticks_off()
    return figure


def frontier(lines: Mapping[str, Sequence[Record]], key: str) -> Figure:
    """Each line is summary rows in order of the penalty `key`."""
    figure, (axes,) = panels(1, 4.5)
    handles = {}
    for (label, rows), marker in zip(lines.items(), cycle("o^sv"), strict=False):
        x, y = (
            np.array(
                [[row[name + end] for end in ("", "_ci95_low", "_ci95_high")] for row in rows],
                float,
            ).T
            for name in ("pnl_std", "pnl_mean")
        )
        (line,) = axes.plot(x[0], y[0], marker=marker, fillstyle="none")
        errors = {"xerr": np.abs(x[1:] - x[0]), "yerr": np.abs(y[1:] - y[0])}
        axes.errorbar(x[0], y[0], fmt="none", color=line.get_color(), alpha=0.35, **errors)
        handles[label] = line
    for row in next(iter(lines.values())):
        place = (row["pnl_std"], row["pnl_mean"])
        axes.annotate(f"{row[key]:.3g}", place, xytext=(5, -12), textcoords="offset points")
    axes.set(xlabel="standard deviation of P&L", ylabel="mean P&L")
    axes.legend(handles.values(), handles.keys())
    return figure
