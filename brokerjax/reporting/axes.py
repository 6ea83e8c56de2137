"""Panels and scales that stay readable whatever the sizes of the figures on them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, NullLocator
from numpy.typing import ArrayLike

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
WARNING_COLOUR = "firebrick"
_WIDTH = 9
_LINEAR_SPAN = 20  # the largest size over the smallest, up to which a linear scale parts them


def panels(count: int, height: float = 3.0, across: int = 5) -> tuple[Figure, list[Axes]]:
    """In rows of at most `across`, each of that `height`."""
    rows = -(-count // across)
    figure = Figure(figsize=(_WIDTH, height * rows))
    return figure, [figure.add_subplot(rows, -(-count // rows), n + 1) for n in range(count)]


def plain_ticks(axis: Any) -> None:
    # The default labels of a log axis are TeX, which STYLE turns off.
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def log_scale(axes: Axes) -> None:
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    if high < 4 * low:
        axes.set_yscale("linear")
    elif high < 100 * low:
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    plain_ticks(axes.yaxis)


def signed_scale(axes: Axes, name: str, telling: ArrayLike) -> None:
    """For the axis `x` or `y`: logarithmic beyond the smallest `telling` size, if that is small."""
    axis, sizes = getattr(axes, f"{name}axis"), np.abs(np.array(telling, float))
    low, high = axis.get_data_interval()
    reach = max(-low, high)
    least = np.min(sizes[sizes > 1e-7 * reach], initial=reach)
    if reach > _LINEAR_SPAN * least > 0:
        powers = np.arange(np.floor(np.log10(least)), np.log10(reach) + 1)
        getattr(axes, f"set_{name}scale")("symlog", linthresh=10 ** powers[0])
        axes.autoscale_view()
        decades, (low, high) = 10 ** powers[:: -(-len(powers) // 6)], axis.get_view_interval()
        axis.set_ticks([tick for tick in (*-decades, 0, *decades) if low <= tick <= high])
        axis.set_minor_locator(NullLocator())
        plain_ticks(axis)


def band(axes: Axes, x: Any, by_seed: Any, **style: Any) -> Any:
    """The median over seeds, inside their full range."""
    by_seed = np.array(by_seed, float)
    (line,) = axes.plot(x, np.median(by_seed, 0), **style)
    axes.fill_between(x, by_seed.min(0), by_seed.max(0), color=line.get_color(), alpha=0.2, lw=0)
    return line
