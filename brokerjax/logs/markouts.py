"""Telling informed clients by their mark-outs: how the midprice moves their way after a fill."""

import numpy as np
from scipy import sparse, special

from brokerjax.logs.cells import DAY
from brokerjax.logs.events import Fills, Quotes
from brokerjax.settings import Record

# Fills close in time share one move of the price, so errors are taken over blocks of many delays.
_DELAYS_A_BLOCK, _FEWEST_BLOCKS = 4, 10


def mark_outs(fills: Fills, quotes: Quotes, delay: int, clients: dict[str, int]) -> list[Record]:
    """Each client's, for each unit traded. All intervals hold together with 95% (Bonferroni)."""
    later = np.minimum(fills.times + delay, (fills.times // DAY + 1) * DAY - 1)
    moves = quotes.midprices[quotes.latest(later)] - quotes.midprices[quotes.latest(fills.times)]
    blocks = np.cumsum(np.diff(fills.times // (_DELAYS_A_BLOCK * delay), prepend=0) != 0)
    shape = (max([fills.parties.max(), *clients.values()]) + 1, blocks[-1] + 1)
    gains, volumes = (
        sparse.csr_array((values, (fills.parties, blocks)), shape)
        for values in (-fills.bought * moves, np.abs(fills.bought))
    )
    volume, counts = volumes.sum(1), np.diff(volumes.indptr)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = gains.sum(1) / volume
        squares = (gains - volumes.multiply(np.nan_to_num(means)[:, None])).power(2).sum(1)
        errors = np.sqrt(squares * counts / (counts - 1)) / volume
    errors[counts < _FEWEST_BLOCKS] = np.nan
    tested = max(1, np.isfinite(errors[list(clients.values())]).sum())
    reaches = special.stdtrit(counts - 1, 1 - 0.025 / tested) * errors
    return [
        {
            "client": name,
            "volume": volume[place],
            "mark_out": means[place],
            "ci95": [means[place] - reaches[place], means[place] + reaches[place]],
        }
        for name, place in sorted(clients.items())
    ]
