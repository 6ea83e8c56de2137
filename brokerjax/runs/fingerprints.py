"""Knowing a user's game by what it computes, which its source files alone do not tell.

It may be written in a notebook, or read a global or a data file.
"""

import hashlib
from collections.abc import Hashable, Iterable
from contextlib import suppress
from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax import user_code
from brokerjax.compute.devices import on_host
from brokerjax.compute.programs import code_digest, forget_programs
from brokerjax.config.names import game_code
from brokerjax.errors import InputError
from brokerjax.evaluation.rules import Baseline
from brokerjax.game.actions import action_scales
from brokerjax.game.base import Game
from brokerjax.game.dynamics import Dynamics, State
from brokerjax.pytrees import as_float32, static_part
from brokerjax.runs.games import prepared
from brokerjax.settings import PyTree, Record
from brokerjax.store.folder import RunFolder
from brokerjax.store.likeness import are_alike
from brokerjax.training.prepared import PreparedGame

_PATHS = 8
_last_seen: dict[Hashable, str | None] = {}  # by a game's shape, or a reference
_programs: dict[Hashable, tuple[str, jax.stages.Lowered]] = {}  # by a game's shape


def _probe(dynamics: Dynamics, actions: jax.Array, shocks: jax.Array) -> jax.Array:
    """Mean sizes of all that the game computes. Stored runs rely on these staying the same."""
    game = dynamics.game

    def one_step(state: State, rows: PyTree) -> tuple[State, jax.Array]:
        number, row, action, shock = rows
        after, outcome = dynamics.step(number, row, state, action, shock)
        money = [outcome.reward, outcome.final_reward, outcome.profit]
        rules = [Baseline(game, name).action for name in game.baselines]
        played = [jax.vmap(rule, (None, 1), 1)(dynamics.times[number], state.x) for rule in rules]
        return after, jnp.vstack([after.x, *jax.tree.leaves(money), *played])

    rows = jnp.arange(game.steps), dynamics.table, actions, shocks
    return jnp.abs(jax.lax.scan(one_step, dynamics.start(shocks[0]), rows)[1]).mean((0, 2))


def _inputs(game: Game) -> PyTree:
    dynamics, random = prepared(game).dynamics, np.random.RandomState(0)  # a stream that is frozen
    actions = action_scales(game) * random.randn(game.steps, _PATHS, len(game.action_names))
    return as_float32((dynamics, actions, random.randn(game.steps, dynamics.shocks, _PATHS)))


def _traced(game: Game) -> tuple[str, jax.stages.Lowered]:
    """Afresh, with a digest of the program and its constants. Float keys are not part of it."""
    jax.clear_caches()
    with jax.enable_x64(False), on_host():
        lowered = jax.jit(partial(_probe)).lower(*_inputs(game))
    names = list(game.state_names), list(game.hidden_names), list(game.action_names)
    return hashlib.sha256(f"{lowered.as_text()}{names}".encode()).hexdigest(), lowered


def notice_edits(games: Iterable[Game], references: Iterable[str] = ()) -> None:
    """Call as a command begins. If users' code now computes something else, caches are emptied."""
    seen: dict[Hashable, str | None] = {name: user_code.version(name) for name in references}
    for game in filter(game_code, games):
        if (shape := static_part(game)) not in seen:
            with suppress(InputError):  # it is reported in its turn
                traced = _traced(game)
                seen[shape] = traced[0]
                if _last_seen.get(shape) != traced[0]:
                    _programs[shape] = traced
    if any(_last_seen.get(key, found) != found for key, found in seen.items()):
        PreparedGame.of.cache_clear()
        forget_programs()
        jax.clear_caches()
    _last_seen.update(seen)


@cache
def _compiled(lowered: jax.stages.Lowered) -> jax.stages.Compiled:
    return lowered.compile()


def _last_traced(game: Game) -> tuple[str, jax.stages.Lowered]:
    if (shape := static_part(game)) not in _programs:
        _programs[shape] = _traced(game)
    return _programs[shape]


def program_digest(game: Game) -> str | None:
    return _last_traced(game)[0] if game_code(game) else None


def fingerprint(game: Game) -> Record | None:
    """Of a game with a user's code in it, as `notice_edits` last found it."""
    if not game_code(game):
        return None
    digest, lowered = _last_traced(game)
    with jax.enable_x64(False), on_host():
        sizes = _compiled(lowered)(*_inputs(game))
    return {"program": digest, "traced_by": code_digest(), "sizes": np.asarray(sizes, float)}


def refuse_other_game(folder: RunFolder, game: Game) -> None:
    if (stored := folder.fingerprint()) and not are_alike(stored, fingerprint(game) or stored):
        raise InputError(
            f"{game.name} no longer computes what it did when {folder.path} was trained: its code, "
            "or data that it reads, has changed. Restore it, or train in another folder."
        )
