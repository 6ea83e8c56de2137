"""Finding the few prices in a log that cannot be right, so that they move no estimate."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import median_filter

from brokerjax.logs.schema import FILLS

_FAR = 20  # times the size that nine in ten stay below
_SAMPLED, _NAMED_ROWS = 1_000_000, 10


def _far_out(deviations: np.ndarray, usual: np.ndarray) -> np.ndarray:
    sizes = np.abs(usual.ravel()[:: -(-usual.size // _SAMPLED)])
    return np.abs(deviations) > (
        _FAR * np.quantile(sizes[sizes > 0], 0.9) if sizes.any() else np.inf
    )


def listed(rows: np.ndarray) -> str:
    more = f" and {len(rows) - _NAMED_ROWS:,} more" if len(rows) > _NAMED_ROWS else ""
    return f"row{'s' * (len(rows) > 1)} {', '.join(map(str, np.sort(rows)[:_NAMED_ROWS]))}{more}"


def mend_prices(c: dict[str, np.ndarray], rows: np.ndarray, lengths: np.ndarray) -> Iterator[str]:
    """Changes the columns in place, and says where."""
    midprice = c["midprice"]
    for episode in np.flatnonzero((lengths < midprice.shape[1]) & (lengths > 1)):
        midprice[episode, lengths[episode] :] = midprice[episode, lengths[episode] - 2]
    between = median_filter(midprice, (1, 3), mode="mirror")
    if (spikes := _far_out(midprice - between, np.diff(midprice))).any():
        midprice[spikes] = between[spikes]
        yield f"midprice jumps away and back in {listed(rows[spikes])}, so a neighbour's is used."
    del between
    for speed, price in FILLS.items():
        np.copyto(c[price], midprice, where=c[speed] == 0)
        premiums = c[price] - midprice
        if (bad := _far_out(premiums, premiums)).any():
            slope = np.sum(premiums * c[speed], where=~bad) / np.sum(c[speed] ** 2, where=~bad)
            # A large premium is right for a large enough trade.
            if (bad := bad & _far_out(premiums - slope * c[speed], premiums)).any():
                c[price][bad] = midprice[bad] + slope * c[speed][bad]
                yield f"{price} is far from midprice in {listed(rows[bad])}, so it is refitted."
