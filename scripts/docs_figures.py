"""Draw the manual's figures from docs/results, and from runs of `default` and `option-hedging`."""

import argparse
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from tables.kept import DOCS, results
from tables.learning import LEARNERS
from tables.markets import frontier_lines

from brokerjax.reporting import figures
from brokerjax.reporting.axes import STYLE, plain_ticks
from brokerjax.reporting.conduct import conduct_plots
from brokerjax.store.folder import RunFolder

SHOWN = {"gains": "gains.png", "policy-map-0": "band.png"}


def critics() -> Figure:
    figure, moments = Figure(figsize=(9, 3.8)), results("critics")
    accuracy, slope = figure.subplots(1, 2, sharex=True)
    for (preset, label), marker in zip(LEARNERS.items(), "os^v", strict=True):
        own = [moment for moment in moments if moment["preset"] == preset]
        losses, style = [m["lq_loss"] for m in own], {"marker": marker, "ls": "", "ms": 4}
        accuracy.plot(losses, [100 * m["accuracy"] for m in own], label=label, **style)
        slope.plot(losses, [m["slope_error"] for m in own], **style)
    empty = sorted((m["lq_loss"], 100 * m["accuracy_without_critic"]) for m in moments)
    accuracy.plot(*zip(*empty, strict=True), "k--", lw=1, label="no critic")
    accuracy.set(xscale="log", xlabel="LQ loss", ylabel="pairs ranked right, %")
    slope.set(yscale="log", xlabel="LQ loss", ylabel="slope error, in units of action")
    for axis in (accuracy.xaxis, slope.xaxis, slope.yaxis):
        plain_ticks(axis)
    figure.legend(loc="outside lower center", ncols=5)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="*")
    runs = parser.parse_args().runs
    with matplotlib.rc_context(STYLE):
        critics().savefig(DOCS / "critics.png")
        frontier = figures.frontier(frontier_lines(), "game.broker_running_penalty")
        frontier.savefig(DOCS / "frontier.png")
        for plot in (plot for run in runs for plot in conduct_plots(RunFolder(run))):
            if plot.name in SHOWN:
                plot.figure.savefig(DOCS / SHOWN[plot.name])


if __name__ == "__main__":
    main()
