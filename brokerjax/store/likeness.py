"""Whether two fingerprints are of one game."""

import numpy as np

from brokerjax.settings import Record


def are_alike(first: Record, second: Record) -> bool:
    """A program's text is exact, but depends on versions. Sizes can be compared across them."""
    if first["traced_by"] == second["traced_by"] and first["program"] != second["program"]:
        return False
    own, theirs = (np.array(side["sizes"], float) for side in (first, second))
    own, theirs = (np.where(np.isfinite(sizes), sizes, -1) for sizes in (own, theirs))
    return own.shape == theirs.shape and np.allclose(own, theirs, rtol=1e-3, atol=0)
