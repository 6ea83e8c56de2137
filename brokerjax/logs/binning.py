"""From fills and quotes to a log's steps, in seconds. Each day is an episode."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from brokerjax.errors import InputError
from brokerjax.game.base import MAX_STEPS
from brokerjax.logs.cells import DAY, SECOND
from brokerjax.logs.events import Fills, Quotes
from brokerjax.logs.schema import FILLS, MAX_ROWS


class Grid(NamedTuple):
    opens: np.ndarray  # of each day
    lengths: np.ndarray  # in steps
    step: int
    close: int  # as a time of day

    @classmethod
    def over(cls, quotes: Quotes, step: int, hours: tuple[int, int] | None) -> "Grid":
        """A day runs from the step of its first quote within the hours to that of its last."""
        first, close = hours or (0, DAY)
        midnights = np.arange(quotes.times[0] // DAY, quotes.times[-1] // DAY + 1) * DAY
        start, stop = (np.searchsorted(quotes.times, midnights + time) for time in (first, close))
        origins, start, stop = (part[start < stop] for part in (midnights + first, start, stop))
        early, late = ((quotes.times[place] - origins) // step for place in (start, stop - 1))
        lengths = late - early + 1
        if not (lengths > 1).any():
            raise InputError(
                "No day has quotes in two steps. Check --step, --hours and --timezone."
            )
        if lengths.max() > MAX_STEPS or lengths.sum() > MAX_ROWS:
            raise InputError(
                f"A day may have {MAX_STEPS:,} steps, and a log {MAX_ROWS:,}. Raise --step."
            )
        return cls(origins + early * step, lengths, step, close)

    @property
    def first_rows(self) -> np.ndarray:
        return self.lengths.cumsum() - self.lengths

    def rows_of(self, times: np.ndarray) -> np.ndarray:
        """−1 for a time in no step."""
        days = np.searchsorted(self.opens, times, side="right") - 1
        steps = (times - self.opens[days]) // self.step
        is_inside = (days >= 0) & (steps < self.lengths[days]) & (times % DAY < self.close)
        return np.where(is_inside, self.first_rows[days] + steps, -1)


def binned(
    grid: Grid, quotes: Quotes, fills: Fills, premiums: np.ndarray, kinds: np.ndarray
) -> pa.Table:
    """A fill's kind is its place in `FILLS`. Its premium is NaN if its price is unusable."""
    count, rows, seconds = grid.lengths.sum(), grid.rows_of(fills.times), grid.step / SECOND
    days = np.repeat(np.arange(len(grid.opens)), grid.lengths)
    steps = np.arange(count) - grid.first_rows[days]
    opening = np.searchsorted(quotes.times, grid.opens)[days]  # yesterday's last quote is stale
    midprice = quotes.midprices[
        np.maximum(quotes.latest(grid.opens[days] + steps * grid.step), opening)
    ]
    bought = np.bincount(rows, fills.bought, count)
    held = bought.cumsum() - bought
    columns = {
        "episode": np.datetime_as_string(grid.opens.astype("datetime64[ns]"), "D")[days],
        "time": steps * seconds,
        "midprice": midprice,
        "inventory": held - held[grid.first_rows[days]],
    }
    for kind, (speed, price) in enumerate(FILLS.items()):
        own, way = kinds == kind, 1 if speed == "hedge_speed" else -1
        taken, paid = way * fills.bought[own], premiums[own]
        net, costs, volumes = (
            np.bincount(rows[own], weights, count)
            for weights in (taken, taken * np.nan_to_num(paid), np.abs(taken) * np.isfinite(paid))
        )
        columns[speed] = net / seconds
        columns[price] = midprice + np.sign(net) * costs / np.where(volumes > 0, volumes, 1)
    return pa.table(columns)
