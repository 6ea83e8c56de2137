"""The best of one or two actions in many states at once, for a worth with kinks or steps."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.pytrees import select

_GOLDEN = 0.381966


class Search(NamedTuple):
    """Tries crowd toward `rest`, where a spread has its kink."""

    rest: np.ndarray  # [actions]: zero, or the bound that is nearest to it
    low: np.ndarray
    high: np.ndarray
    tries: np.ndarray  # on each side
    refinements: np.ndarray


class _Point(NamedTuple):
    at: jax.Array
    worth: jax.Array


def lines(actions: int) -> int:
    """Two actions take turns, and then move on as they last did: exact for a quadratic (Powell)."""
    return 1 if actions == 1 else 5


def _best_on_line(worth: Callable[[jax.Array], jax.Array], search: Search, paths: int) -> _Point:
    """Between −1 and 1."""
    tries = jnp.asarray(search.tries, int)

    def try_next(index: jax.Array, found: tuple[_Point, ...]) -> tuple[_Point, ...]:
        left, best, right, previous = found
        new = _Point(at := jnp.full(paths, (index / tries) ** 3), worth(at))
        right = select(best.at == previous.at, new, right)
        is_better = jnp.where(index > 0, new.worth > best.worth, new.worth >= best.worth)
        return *select(is_better, (previous, new, new), (left, best, right)), new

    def refine(index: jax.Array, found: tuple[_Point, ...]) -> tuple[_Point, ...]:
        left, best, right = found
        below, above = best.at - left.at, right.at - best.at
        rise, fall = (best.worth - left.worth) * above, (best.worth - right.worth) * below
        to_vertex = (rise * above - fall * below) / (2 * (rise + fall))
        is_useful = (index % 3 != 2) & (jnp.abs(to_vertex) > 1e-3 * (below + above))
        move = jnp.where(is_useful, to_vertex, _GOLDEN * jnp.where(above > below, above, -below))
        new = _Point(best.at + move, worth(best.at + move))
        better = select(move > 0, (best, new, right), (left, new, best))
        worse = select(move > 0, (left, best, new), (new, best, right))
        return select(new.worth > best.worth, better, worse)

    nothing = _Point(jnp.full(paths, -1.0), jnp.full(paths, -jnp.inf))
    tried = jax.lax.fori_loop(-tries, tries + 1, try_next, (nothing,) * 4)
    return jax.lax.fori_loop(0, jnp.asarray(search.refinements, int), refine, tried[:3])[1]


def best_actions(
    worth: Callable[[jax.Array], jax.Array], search: Search, paths: int
) -> tuple[jax.Array, jax.Array]:
    """They are [paths, actions], and come with their `worth`, which must not be NaN."""
    count = len(search.rest)

    def improve(line: jax.Array, found: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        best, most, earlier = found
        is_moved, is_joint = jnp.arange(count) == line % count, line == 4
        onward = best - earlier
        onward /= jnp.maximum(
            jnp.abs(onward / (search.high - search.low)).max(1, keepdims=True), 1e-6
        )
        origin = jnp.where(is_moved & ~is_joint, search.rest, best)
        up = jnp.where(is_joint, onward, is_moved * (search.high - search.rest))
        down = jnp.where(is_joint, onward, is_moved * (search.rest - search.low))

        def action(at: jax.Array) -> jax.Array:
            moved = origin + at[:, None] * jnp.where(at[:, None] > 0, up, down)
            return jnp.clip(moved, search.low, search.high)

        new = _best_on_line(lambda at: worth(action(at)), search, paths)
        best = jnp.where((new.worth > most)[:, None], action(new.at), best)
        return best, jnp.maximum(new.worth, most), jnp.where(line == 1, best, earlier)

    rest = jnp.tile(search.rest, (paths, 1))
    best, most, _ = jax.lax.fori_loop(
        0, lines(count), improve, (rest, jnp.full(paths, -jnp.inf), rest)
    )
    return best, most
