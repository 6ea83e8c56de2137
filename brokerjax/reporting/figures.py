"""The report's figures. Each takes plain data and returns a Matplotlib figure."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, NullFormatter

from brokerjax.evaluation.measures import MEASURES
from brokerjax.evaluation.profile import Profile
from brokerjax.game.base import Game
from brokerjax.reporting.numbers import number
from brokerjax.reporting.tables import fixed_rules, has_answer
from brokerjax.settings import Record

STYLE: Any = {
    "text.parse_math": False,  # a user's label is never read as TeX
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "font.size": 9,
    "savefig.dpi": 130,
    "pdf.fonttype": 42,  # journals refuse the default Type 3
}
_WIDTH = 9
_PLAIN_NUMBERS = "{:g}".format
_HEAT_MAP_CELLS = 20


def _panels(count: int, height: float = 3.0) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(_WIDTH, height))
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def plain_ticks(axis: Any) -> None:
    # The default labels of a log axis are TeX, which STYLE turns off.
    axis.set_major_formatter(FuncFormatter(lambda value, _: _PLAIN_NUMBERS(value)))
    axis.set_minor_formatter(NullFormatter())


def _band(axes: Axes, x: Any, by_seed: Any, **style: Any) -> Any:
    """The median over seeds, inside their full range."""
    by_seed = np.array(by_seed, float)
    (line,) = axes.plot(x, np.median(by_seed, 0), **style)
    axes.fill_between(x, by_seed.min(0), by_seed.max(0), color=line.get_color(), alpha=0.2, lw=0)
    return line


def learning_curves(runs: Mapping[str, Record]) -> Figure:
    """`runs` maps labels to the metrics of runs in one game."""
    figure, (axes,) = _panels(1, 4)
    lines, first = {}, next(iter(runs.values()))
    measure = "regret" if has_answer(first) else "payoff"
    for label, metrics in runs.items():
        curves = [run["curve"] for run in metrics["runs"] if run["status"] == "done"]
        values = [curve[f"validation_{measure}"] for curve in curves]
        lines[label] = _band(axes, curves[0]["transitions"], values, marker=".")
    levels = {name: test[measure] for name, test in fixed_rules(first).items()}
    dashes = cycle([(0, (1, 4)), ":", "--", "-.", "-"])
    for (name, level), dash in zip(levels.items(), dashes, strict=False):
        if level > 1e-6 * max(levels.values()) or measure == "payoff":
            lines[name] = axes.axhline(level, color="0.35", lw=1, ls=dash)
    axes.set(xlabel="transitions a seed", ylabel=f"{MEASURES[measure].label} on validation paths")
    axes.set_yscale("log" if measure == "regret" else "symlog")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    plain_ticks(axes.yaxis)
    figure.legend(lines.values(), lines.keys(), loc="outside right upper")
    return figure


def _label(name: str) -> str:
    return name.replace("_", " ")


def gains(game: Game, steps: np.ndarray, fits: Mapping[str, tuple[Any, Any]]) -> Figure:
    """Each fit is a gain as learned, [seeds, steps], and as it should be."""
    (figure, panels), times = _panels(max(len(fits), 1), 2.8), steps * game.dt
    for axes, (name, (learned, optimal)) in zip(panels, fits.items(), strict=False):
        # A gain that grows like 1 / time left would hide everything before the end.
        soars = abs(optimal[-1]) > 5 * np.abs(optimal[: len(optimal) // 2 + 1]).max()
        weight, unit = (game.horizon - times, " × time left") if soars else (1, "")
        _band(axes, times, learned * weight, label="learned: median and range of seeds")
        axes.plot(times, optimal * weight, "k--", lw=1, label="optimal")
        axes.axhline(0, color="0.85", lw=0.8, zorder=0)
        axes.set(title=_label(name), xlabel="time", ylabel=f"gain{unit}")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def sample_paths(game: Game, players: Mapping[str, Profile]) -> Figure:
    (figure, (action, state)), times = _panels(2), np.arange(game.steps) * game.dt
    for path in range(3):
        for (name, profile), dash in zip(players.items(), "-:", strict=False):
            style: Any = {"color": f"C{path}", "ls": dash, "lw": 1}
            action.plot(times, profile.actions[:, path, 0], **style, label=None if path else name)
            state.plot(times, profile.x[:, 0, path], **style)
    action.set(xlabel="time", ylabel=_label(game.action_names[0]))
    state.set(xlabel="time", ylabel=_label(game.state_names[0]))
    action.legend()
    return figure


def mean_paths(game: Game, players: Mapping[str, Profile], variables: Sequence[int]) -> Figure:
    (figure, panels), times = _panels(len(variables)), np.arange(game.steps) * game.dt
    for axes, index in zip(panels, variables, strict=True):
        for (name, profile), dash in zip(players.items(), "-:", strict=False):
            low, middle, high = np.quantile(profile.x[:, index], [0.1, 0.5, 0.9], axis=-1)
            (line,) = axes.plot(times, middle, ls=dash, label=name)
            axes.fill_between(times, low, high, color=line.get_color(), alpha=0.15, lw=0)
        axes.set(xlabel="time", ylabel=_label(game.state_names[index]))
    panels[0].legend()
    return figure


def actions_against_state(game: Game, players: Mapping[str, Profile]) -> Figure:
    figure, panels = _panels(min(len(game.action_names), 4))
    for index, axes in enumerate(panels):
        for (name, profile), marker in zip(players.items(), "o+", strict=False):
            x, actions = profile.x[game.steps // 2, 0], profile.actions[game.steps // 2, :, index]
            axes.plot(x, actions, marker, ms=4, label=name)
        axes.set(xlabel=_label(game.state_names[0]), ylabel=_label(game.action_names[index]))
    panels[0].legend()
    return figure


def loss_over_time(times: np.ndarray, losses: np.ndarray) -> Figure:
    """`losses` is [seeds, steps]."""
    figure, (axes,) = _panels(1)
    _band(axes, times, losses.cumsum(1))
    axes.set(xlabel="time", ylabel="regret so far")
    return figure


def ranking_scatter(diagnosis: Record) -> Figure:
    figure, panels = _panels(len(diagnosis["ranking"]), 4)
    for axes, (form, found) in zip(panels, diagnosis["ranking"].items(), strict=True):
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
    panels[0].legend()
    return figure


def differences(rows: Mapping[str, Record], label: str) -> Figure:
    """A mean and its interval for each row."""
    figure, (axes,) = _panels(1, 1 + 0.3 * len(rows))
    for position, row in enumerate(rows.values()):
        axes.plot(row["ci95"], [position] * 2, color="C0")
        axes.plot(row["mean"], position, "o", color="C0")
    axes.axvline(0, color="0.5", lw=0.8)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set(xlabel=label, ylim=(len(rows) - 0.5, -0.5))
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
    cells = np.full((len(y_labels), len(x_labels)), np.nan)
    for row, x, y in reversed(list(zip(rows, xs, ys, strict=True))):
        cells[y, x] = row[measure]
    if measure == "regret":  # a log scale has no room for zero
        cells = np.maximum(cells, 1e-12 * (np.nanmax(cells) or 1))
    figure, (axes,) = _panels(1, 1.4 + 0.4 * len(y_labels))
    image = axes.imshow(
        cells, norm=LogNorm() if measure == "regret" else None, cmap="viridis_r", aspect="auto"
    )
    for y, x in np.argwhere(np.isfinite(cells)).tolist():
        colour = "white" if np.asarray(image.norm(cells[y, x])) > 0.5 else "black"
        axes.text(x, y, f"{cells[y, x]:.2g}", ha="center", va="center", color=colour, size=7)
    axes.set_xticks(range(len(x_labels)), x_labels, rotation=30, ha="right")
    axes.set_yticks(range(len(y_labels)), y_labels)
    axes.set(xlabel=across, ylabel=down)
    spaced: Any = np.geomspace if measure == "regret" else np.linspace
    ticks = spaced(np.nanmin(cells), np.nanmax(cells), 4)
    bar = figure.colorbar(
        image, label=f"test {MEASURES[measure].label}", ticks=ticks, format="{x:.3g}"
    )
    bar.minorticks_off()
    return figure


def frontier(lines: Mapping[str, Sequence[Record]], key: str) -> Figure:
    """Each line is summary rows in order of the penalty `key`."""
    figure, (axes,) = _panels(1, 4.5)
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
