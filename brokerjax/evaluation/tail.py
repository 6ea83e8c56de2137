"""Importance sampling of the rare paths on which the action limit binds.

Such paths make most of a good policy's loss, and plain sampling hardly meets them. The optimal
action at a step is linear in the shocks, so its likeliest way past the limit is a shift of the
shocks along that slope. Extra paths get such shifts, and every path is weighted by its plain
density over that of the whole mixture (Veach and Guibas's balance heuristic). No weight exceeds
all paths over plain ones, so the estimates are unbiased, and safe for any policy.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.exact.solution import optimal_action_laws, solve_game
from brokerjax.game.parameters import GameParameters
from brokerjax.platforms import full_precision

TIMES = 12
_SHIFTS = 2 * TIMES
# In standard deviations. The loss grows with the excess, so paths past the limit count most.
_OVERSHOOT = 0.5
_FARTHEST = 6


class Tail(NamedTuple):
    directions: Any  # [steps, shocks, shifts], each of unit length
    lengths: Any  # [shifts]


def has_tail(game: GameParameters) -> bool:
    return game.has_answer and game.action_limit is not None


def shifted_paths(plain: int) -> int:
    """About half as many again, and equally many for each shift."""
    return _SHIFTS * -(-plain // (2 * _SHIFTS))


@lru_cache(maxsize=8)
def tail_of(game: GameParameters) -> Tail | None:
    """Shifts of either sign, for times that crowd toward the horizon."""
    if not has_tail(game):
        return None
    numbers = game.steps - np.geomspace(1, max(1, game.steps / 2), TIMES).round().astype(int)
    means, slopes = optimal_action_laws(solve_game(game), numbers)
    spreads = np.sqrt((slopes**2).sum((0, 1)))
    units = np.where(spreads > 0, spreads, np.inf)
    distances = (game.action_limit - np.array([means, -means])) / units
    lengths = np.clip(distances + _OVERSHOOT, 0, _FARTHEST) * (spreads > 0)
    return Tail(np.dstack([slopes, -slopes]) / np.tile(units, 2), lengths.ravel())


def shift(
    tail: Tail, plain: int, numbers: jax.Array, shocks: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The shocks of the paths with these `numbers`, of which those from `plain` on are shifted,
    and the paths' weights."""
    extra, count = shifted_paths(plain), tail.directions.shape[1]
    is_chosen = (numbers >= plain) & (numbers % _SHIFTS == jnp.arange(_SHIFTS)[:, None])
    directions, lengths = tail.directions.reshape(-1, _SHIFTS), tail.lengths[:, None]
    own = shocks[:, :count].reshape(len(directions), -1)
    own += jnp.dot(directions, is_chosen * lengths, precision=full_precision())
    along = jnp.dot(directions.T, own, precision=full_precision())
    mixture = plain + extra * jnp.exp(lengths * along - lengths**2 / 2).mean(0)
    return shocks.at[:, :count].set(own.reshape(len(shocks), count, -1)), (plain + extra) / mixture
