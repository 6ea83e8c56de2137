"""Solving every step of an episode at once by Newton's method (Lim et al. 2023, arXiv:2309.12252).

Once its random numbers are drawn, an episode is a solution of z[n + 1] = f_n(z[n]), where f_n is
the policy and then the step. The correction to a guess obeys a linear recurrence, which takes
logarithmic depth. Nothing here knows a game: z is [size, paths], and paths never interact.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap

from brokerjax.settings import PyTree

MAX_ITERATIONS = 16
_ROUNDINGS_A_STEP = 4


class Recurrence(NamedTuple):
    """f_n in two halves, each given row n of `rows`. An action has paths on its last axis."""

    choose: Callable[[jax.Array, PyTree], jax.Array]  # (z, row) -> action
    advance: Callable[[jax.Array, jax.Array, PyTree], jax.Array]  # (z, action, row) -> next z
    start: jax.Array
    rows: PyTree


class Effort(NamedTuple):
    """What each path took."""

    iterations: jax.Array
    fell_back: jax.Array


class Solved(NamedTuple):
    states: jax.Array  # [steps + 1, size, paths]
    actions: jax.Array
    effort: Effort


def _times(left: jax.Array, right: jax.Array) -> jax.Array:
    """Matrix products over [steps, rows, columns, paths]. Spelt out, they fuse and avoid TF32."""
    terms = (left[:, :, k, None] * right[:, None, k] for k in range(right.shape[1]))
    return sum(terms, jnp.zeros((), left.dtype))


def _accumulate(jacobians: jax.Array, defects: jax.Array) -> jax.Array:
    """d[1:] of d[n + 1] = J[n] d[n] + defect[n], with d[0] = 0."""

    def compose(first: jax.Array, then: jax.Array) -> jax.Array:
        is_offset = jnp.arange(first.shape[2])[:, None] == first.shape[1]
        return _times(then, first) + jnp.where(is_offset, then, 0)

    maps = jnp.concatenate([jacobians, defects[:, :, None]], 2)
    return jax.lax.associative_scan(compose, maps)[:, :, -1]


def _linearise(problem: Recurrence, z: jax.Array, row: PyTree) -> tuple[jax.Array, ...]:
    """The action, the next z and its Jacobian, [size, size, paths].

    The policy is the costly half, so it gets a reverse pass for each action, where the step gets
    a forward pass for each variable.
    """
    (size, paths), unit = z.shape, jnp.ones(z.shape[-1], z.dtype)
    action, pull = jax.vjp(lambda z: problem.choose(z, row), z)
    each_action = jnp.eye(action.size // paths, dtype=z.dtype)[..., None] * unit
    (slopes,) = jax.vmap(pull, out_axes=1)(each_action.reshape(-1, *action.shape))
    after, push = jax.linearize(lambda z, action: problem.advance(z, action, row), z, action)
    each_variable = jnp.eye(size, dtype=z.dtype)[..., None] * unit
    return (
        action,
        after,
        jax.vmap(push, out_axes=1)(each_variable, slopes.reshape(size, *action.shape)),
    )


def _is_exact(
    z: jax.Array, jacobians: jax.Array, defects: jax.Array, corrections: jax.Array
) -> jax.Array:
    """Whether rounding explains a path's defects, and as a random walk its remaining error.

    Small defects alone are not enough, for they can add up over thousands of steps. The bound
    takes its sizes from the path itself, so it holds in any units.
    """
    sizes = jnp.abs(z).max(0)
    terms = sizes + _times(jnp.abs(jacobians), sizes[None, :, None])[:, :, 0]
    rounding = _ROUNDINGS_A_STEP * jnp.finfo(z.dtype).eps * terms
    error = jnp.maximum(jnp.abs(defects), jnp.abs(corrections) / len(defects) ** 0.5)
    return ((error <= rounding) & jnp.isfinite(rounding)).all((0, 1))


@custom_vmap
def _anywhere(flags: jax.Array) -> jax.Array:
    """One answer for all runs under `vmap`, so that a `cond` on it stays a true branch."""
    return flags.any()


@_anywhere.def_vmap
def _(_size: int, _batched: PyTree, flags: jax.Array) -> tuple[jax.Array, bool]:
    return _anywhere(flags), False


def _step_by_step(problem: Recurrence) -> tuple[jax.Array, jax.Array]:
    def one_step(z: jax.Array, row: PyTree) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
        action = problem.choose(z, row)
        after = problem.advance(z, action, row)
        return after, (after, action)

    later, actions = jax.lax.scan(one_step, problem.start, problem.rows)[1]
    return jnp.concatenate([problem.start[None], later]), actions


def solve(problem: Recurrence, wanted: jax.Array | bool = True) -> Solved:
    """A path on which Newton's method fails is played step by step.

    No work is done for a run that is not `wanted`, whose result the caller must discard.
    """
    start, steps = problem.start, len(jax.tree.leaves(problem.rows)[0])

    def improve(guess: Solved) -> Solved:
        z, (iterations, is_open) = guess.states, guess.effort
        actions, after, jacobians = jax.vmap(lambda *at: _linearise(problem, *at))(
            z[:-1], problem.rows
        )
        defects = after - z[1:]
        corrections = _accumulate(jacobians, defects)
        still_open = is_open & ~_is_exact(z, jacobians, defects, corrections)
        moved = z + jnp.pad(corrections, [(1, 0), (0, 0), (0, 0)])
        return Solved(
            jnp.where(still_open, moved, z), actions, Effort(iterations + is_open, still_open)
        )

    def goes_on(guess: Solved) -> jax.Array:
        iterations, is_open = guess.effort
        return _anywhere(is_open & (iterations < MAX_ITERATIONS))

    first_row = jax.tree.map(lambda leaf: leaf[0], problem.rows)
    action, paths = jax.eval_shape(problem.choose, start, first_row), start.shape[-1]
    found = jax.lax.while_loop(
        goes_on,
        improve,
        Solved(
            jnp.broadcast_to(start, (steps + 1, *start.shape)),
            jnp.zeros((steps, *action.shape), action.dtype),
            Effort(jnp.zeros(paths, jnp.int32), jnp.full(paths, wanted)),
        ),
    )
    failed, paths_found = found.effort.fell_back, (found.states, found.actions)

    def mended() -> PyTree:
        return jax.tree.map(
            lambda *both: jnp.where(failed, *both), _step_by_step(problem), paths_found
        )

    states, actions = jax.lax.cond(_anywhere(failed), mended, lambda: paths_found)
    return Solved(states, actions, found.effort)


def differentiable(problem: Recurrence, solved: Solved) -> Solved:
    """The same paths, with the gradients that the implicit function theorem gives them."""
    z = jax.lax.stop_gradient(solved.states)
    _, after, jacobians = jax.vmap(lambda *at: _linearise(problem, *at))(z[:-1], problem.rows)
    changes = _accumulate(jax.lax.stop_gradient(jacobians), after - jax.lax.stop_gradient(after))
    z += jnp.pad(changes, [(1, 0), (0, 0), (0, 0)])
    return Solved(z, jax.vmap(problem.choose)(z[:-1], problem.rows), solved.effort)
