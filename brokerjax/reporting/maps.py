"""Figures over a plane of two state variables."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.colors import CenteredNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from brokerjax.reporting.axes import panels

_RESTING = 0.01  # of the largest action on the map
_REST_COLOUR = "0.6"


def policy_map(
    plane: Mapping[str, np.ndarray], actions: Mapping[str, np.ndarray], name: str, rival: str | None
) -> Figure:
    """`plane` has the two variables' meshes, and `actions` one action on it for each player."""
    (figure, grid), mesh = panels(len(actions), 3.6, across=4), list(plane.values())
    largest = np.quantile(np.abs(actions[rival or next(iter(actions))]), 0.98) or 1.0
    resting = {player: np.abs(own) <= _RESTING * largest for player, own in actions.items()}
    has_band, norm = rival is not None and 0 < resting[rival].mean() < 1, CenteredNorm(0, largest)
    for axes, (player, own) in zip(grid, actions.items(), strict=True):
        image = axes.pcolormesh(*mesh, own, norm=norm, cmap="RdBu_r", rasterized=True)
        band = np.ma.masked_where(~resting[player], own)
        axes.pcolormesh(*mesh, band, cmap=ListedColormap([_REST_COLOUR]), rasterized=True)
        if rival is not None and has_band:
            axes.contour(*mesh, resting[rival], [0.5], colors="k", linewidths=0.8, linestyles="--")
        axes.set(title=player, **dict(zip(("xlabel", "ylabel"), plane, strict=True)))
    figure.colorbar(image, ax=grid, label=name, extend="both")
    keys = {"no-trade band": Patch(color=_REST_COLOUR)}
    edge = {f"edge of the band of {rival}": Line2D([], [], color="k", lw=0.8, ls="--")}
    shown = keys | edge if has_band else keys
    figure.legend(shown.values(), shown.keys(), loc="outside lower center", ncols=2)
    return figure


def regret_map(names: Sequence[str], x: np.ndarray, regrets: np.ndarray) -> Figure:
    """`x` is [2, visits], and `regrets` has each visit's part in the mean regret."""
    figure, grid = panels(2, 3.4)
    span = [np.quantile(values, [0.002, 0.998]) for values in x]
    parts = {"share of the time": np.full(len(regrets), 1 / len(regrets)), "regret": regrets}
    for axes, (label, weights) in zip(grid, parts.items(), strict=True):
        sums, *edges = np.histogram2d(x[0], x[1], 30, span, weights=weights)
        image = axes.pcolormesh(*edges, sums.T, cmap="magma_r", rasterized=True)
        figure.colorbar(image, label=label)
        axes.set(xlabel=names[0], ylabel=names[1])
    return figure
