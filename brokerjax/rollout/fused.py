"""Whole episodes in one GPU launch, as a Pallas kernel in which each thread plays one path.

It takes the game's own `step`. Inside a kernel nothing can be stacked, so the state is a list of
vectors, and tables are read one number at a time. Without a GPU the kernel is interpreted.
"""

from collections.abc import Callable
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu

from brokerjax.game.dynamics import SHOCK_NAMES, Game, State, step
from brokerjax.game.observation import Columns, observable
from brokerjax.game.parameters import STATE_NAMES

_THREADS = 128  # in a block, as Mosaic GPU has them


class KernelRule(Protocol):
    """A policy without memory, as a pytree whose arrays it only ever indexes for one number."""

    def action(self, decision: jax.Array, seen: Columns, noise: jax.Array) -> jax.Array: ...


def _launch(kernel: Callable[..., None], blocks: int, results: Any, *inputs: jax.Array) -> Any:
    """Run `kernel(block, *inputs, *results)` for every block."""
    if jax.default_backend() == "cpu":
        interpreted = pl.pallas_call(
            lambda *refs: kernel(pl.program_id(0), *refs), results, grid=(blocks,), interpret=True
        )
        return interpreted(*inputs)
    compiled = mosaic_gpu.kernel(
        lambda *refs: kernel(jax.lax.axis_index("block"), *refs),
        out_type=results,
        grid=(blocks,),
        grid_names=("block",),
    )
    return compiled(*inputs)


def _rows(state: State) -> list[jax.Array]:
    return [*state.x, *state[1:-1]]


def _state(rows: Any) -> State:
    return State._make([rows[: len(STATE_NAMES)], *rows[len(STATE_NAMES) :], ()])


def play_fused(
    game: Game, rule: KernelRule, start: State, shocks: jax.Array, noise: jax.Array
) -> tuple[State, jax.Array]:
    """The state before each step and after the last, and the action for each row of `noise`."""
    (decisions, paths), steps = noise.shape, len(shocks)
    hold, blocks, width = steps // decisions, -(-paths // _THREADS), len(_rows(start))
    tables, structure = jax.tree.flatten((game, rule))

    def kernel(block: jax.Array, *refs: Any) -> None:
        *table_refs, first, shock_ref, noise_ref, states, actions = refs
        pairs = zip(table_refs, tables, strict=True)
        game, rule = jax.tree.unflatten(structure, [r if jnp.ndim(t) else r[0] for r, t in pairs])
        own = pl.ds(block * _THREADS, _THREADS)

        def record(number: Any, rows: list[jax.Array]) -> list[jax.Array]:
            for index, row in enumerate(rows):
                states[number, index, own] = row
            return rows

        def decide(decision: jax.Array, rows: list[jax.Array]) -> list[jax.Array]:
            seen = observable(game.parameters, decision * hold, _state(rows))
            action = actions[decision, own] = rule.action(decision, seen, noise_ref[decision, own])

            def one_step(held: jax.Array, rows: list[jax.Array]) -> list[jax.Array]:
                number = decision * hold + held
                gains: Any = [game.informed_gains[number, i] for i in range(len(STATE_NAMES))]
                shock: Any = [shock_ref[number, i, own] for i in range(len(SHOCK_NAMES))]
                after, _ = step(game.parameters, gains, _state(rows), action, shock)
                return record(number + 1, _rows(after))

            return jax.lax.fori_loop(0, hold, one_step, rows)

        jax.lax.fori_loop(0, decisions, decide, record(0, [first[i, own] for i in range(width)]))

    def padded(by_path: jax.Array) -> jax.Array:
        return jnp.pad(by_path, [(0, 0)] * (by_path.ndim - 1) + [(0, -paths % _THREADS)])

    shapes = [(steps + 1, width), (decisions,)]
    results = [jax.ShapeDtypeStruct((*shape, blocks * _THREADS), noise.dtype) for shape in shapes]
    inputs = [jnp.atleast_1d(jnp.asarray(table, noise.dtype)) for table in tables]
    inputs += map(padded, (jnp.stack(_rows(start)), shocks, noise))
    states, actions = (result[..., :paths] for result in _launch(kernel, blocks, results, *inputs))
    by_row = _state(jnp.moveaxis(states, 1, 0))
    return by_row._replace(x=jnp.moveaxis(by_row.x, 0, 1)), actions
