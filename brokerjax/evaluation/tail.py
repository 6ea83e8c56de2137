"""Importance sampling of the rare paths on which the action limit binds.

Such paths make most of a good policy's loss, and plain sampling hardly meets them. The optimal
action at a step is linear in the shocks, so its likeliest way past the limit is a shift of the
shocks along that slope. Extra paths get such shifts, and every path is weighted by its plain
density over that of the whole mixture (Veach and Guibas's balance heuristic). No weight exceeds
all paths over plain ones, so the estimates are unbiased, and safe for any policy.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.compute.devices import full_precision
from brokerjax.exact.answers import Answer, LinearAnswer
from brokerjax.exact.solution import action_laws
from brokerjax.game.actions import bounds_of
from brokerjax.game.dynamics import Dynamics

TIMES = 12
_SHIFTS = 2 * TIMES
# A shift aims this many standard deviations past the limit, since the loss grows with the excess.
_OVERSHOOT = 0.5
_FARTHEST = 6


class Tail(NamedTuple):
    directions: np.ndarray  # [steps, shocks, shifts], each of unit length
    lengths: np.ndarray  # [shifts]


def shifted_paths(plain: int) -> int:
    """About half as many again, and equally many for each shift."""
    return _SHIFTS * -(-plain // (2 * _SHIFTS))


def tail_of(dynamics: Dynamics, answer: Answer | None) -> Tail | None:
    """Shifts toward either side's nearest bound, for times that crowd toward the horizon."""
    game, bounds = dynamics.game, bounds_of(dynamics.game, np)
    if bounds is None or not isinstance(answer, LinearAnswer) or not dynamics.shocks:
        return None
    numbers = game.steps - np.geomspace(1, max(1, game.steps / 2), TIMES).round().astype(int)
    means, slopes = action_laws(dynamics, answer, numbers)
    spreads = np.tile(np.sqrt((slopes**2).sum((0, 1))), (2, 1))  # [shifts, actions]
    rooms = np.vstack([bounds.high - means, means - bounds.low])
    units = np.where(spreads > 0, spreads, 1)
    distances = np.where(spreads > 0, rooms / units, np.inf)
    nearest = (np.arange(_SHIFTS), distances.argmin(1))
    lengths = np.clip(distances + _OVERSHOOT, 0, _FARTHEST) * np.isfinite(distances)
    directions = np.concatenate([slopes, -slopes], 2) / units
    return Tail(directions[..., *nearest], lengths[nearest])


def shift(
    tail: Tail, plain: int, numbers: jax.Array, shocks: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The shocks and weights of the paths with these `numbers`. Those from `plain` on move."""
    extra, count = shifted_paths(plain), tail.directions.shape[1]
    is_chosen = (numbers >= plain) & (numbers % _SHIFTS == jnp.arange(_SHIFTS)[:, None])
    directions, lengths = tail.directions.reshape(-1, _SHIFTS), tail.lengths[:, None]
    own = shocks[:, :count].reshape(len(directions), -1)
    own += jnp.dot(directions, is_chosen * lengths, precision=full_precision())
    along = jnp.dot(directions.T, own, precision=full_precision())
    mixture = plain + extra * jnp.exp(lengths * along - lengths**2 / 2).mean(0)
    # Not `.at[].set`: its empty indices crash JAX 0.11 when it compiles for several devices.
    moved = jnp.hstack([own.reshape(len(shocks), count, -1), shocks[:, count:]])
    return moved, (plain + extra) / mixture
