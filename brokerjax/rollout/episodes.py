"""The simulator's one loop: play whole episodes, and record or tally them."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple, TypeVar

import chex
import jax
import jax.numpy as jnp

from brokerjax.game.dynamics import Game, Outcome, State, initial_state, shock_count, step
from brokerjax.game.observation import fields_behind, observe
from brokerjax.game.parameters import GameParameters, RewardForm
from brokerjax.game.rewards import ValueFunction, shaping, training_reward
from brokerjax.pytrees import by_path_vector, take
from brokerjax.rollout import newton
from brokerjax.rollout.policy import Behaviour, Policy

Totals = TypeVar("Totals")


class Episodes(NamedTuple):
    """A record of play. Under `jit`, a part that nobody reads is never computed."""

    observations: jax.Array  # these three are [decisions, paths, ...]
    carries: Any
    proposed_actions: jax.Array
    states: State  # these two are [steps, ...]
    outcomes: Outcome
    final_state: State
    effort: newton.Effort | None = None  # of the parallel engine

    @property
    def x(self) -> jax.Array:
        """The state variables, [5, steps, paths]."""
        return jnp.moveaxis(self.states.x, 1, 0)

    def rewards(
        self, form: RewardForm, parameters: GameParameters, potential: ValueFunction | None = None
    ) -> jax.Array:
        is_last = jnp.arange(parameters.steps)[:, None] == parameters.steps - 1
        rewards = training_reward(form, parameters, self.x, self.outcomes, is_last)
        return rewards if potential is None else rewards + shaping(potential, self.x)


class Engine(NamedTuple):
    """How the loop over steps is run. It changes nothing but speed and rounding."""

    name: Literal["sequential", "parallel"] = "sequential"
    unroll: int = 1


PLAIN = Engine()


def _hold(
    parameters: GameParameters,
    state: State,
    action: jax.Array,
    gains: jax.Array,
    shocks: jax.Array,
    unroll: int = 1,
) -> tuple[State, State]:
    """Trade at one speed for a step a row. Returns the state after them, and before each."""

    def one_step(state: State, row: tuple[jax.Array, jax.Array]) -> tuple[State, State]:
        return step(parameters, row[0], state, action, row[1])[0], state

    return jax.lax.scan(
        one_step, state, (gains, shocks), unroll=True if len(gains) <= unroll else unroll
    )


def _by_decision(rows: jax.Array, hold: int) -> jax.Array:
    return rows.reshape(-1, hold, *rows.shape[1:])


def _by_step(held: State) -> State:
    return jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2), held)


def _outcomes(game: Game, states: State, actions: jax.Array, shocks: jax.Array) -> Outcome:
    # Only the state has to advance step by step; the rest is cheaper for all steps at once.
    actions = jnp.repeat(actions, len(shocks) // len(actions), axis=0)
    return jax.vmap(partial(step, game.parameters))(game.informed_gains, states, actions, shocks)[1]


class _Row(NamedTuple):
    """What is known of a decision before the episode is played."""

    number: jax.Array  # of its first step
    informed_gains: jax.Array  # these two have a row for each step of the decision
    shocks: jax.Array
    noise: Any
    own_gains: jax.Array | None


# (state, carry, row) -> (next carry, proposed action)
_Decide = Callable[[State, Any, _Row], tuple[Any, jax.Array]]


def _set_out(
    game: Game, policy: Any, shocks: jax.Array, behaviour: Behaviour | None, noise: Any, hold: int
) -> tuple[_Decide, tuple[State, Any], _Row]:
    """How to decide, where to start, and the rows of all decisions."""
    parameters, paths = game.parameters, shocks.shape[-1]
    chex.assert_shape(shocks, (parameters.steps, shock_count(parameters), paths))
    numbers = jnp.arange(0, parameters.steps, hold)
    timetable = policy.timetable(len(numbers)) if hasattr(policy, "timetable") else None

    def decide(state: State, carry: Any, row: _Row) -> tuple[Any, jax.Array]:
        actor = policy if row.own_gains is None else policy.replace(gains_now=row.own_gains)
        seen = observe(policy.observation_names, parameters, row.number, state)
        if behaviour is None and noise is None:
            carry, action = actor.act(carry, seen)
        else:
            carry, action = (behaviour or actor.explore)(carry, seen, row.noise)
        chex.assert_shape(action, (paths,))
        return carry, action

    start = initial_state(parameters, (paths,), shocks[0]), policy.initial_carry(paths)
    market = (_by_decision(game.informed_gains, hold), _by_decision(shocks, hold))
    return decide, start, _Row(numbers, *market, noise, timetable)


class _Played(NamedTuple):
    final_state: State
    held: State  # [decisions, steps of each, ...]
    carries: Any
    actions: jax.Array
    effort: newton.Effort | None = None


def _in_sequence(
    parameters: GameParameters, decide: _Decide, start: tuple[State, Any], rows: _Row, unroll: int
) -> _Played:
    hold = rows.shocks.shape[1]
    # Unrolled steps share kernels only if nothing is stored between them. They are then taken
    # again, for all decisions at once, to be recorded.
    records_later = hold > 1 and unroll > 1

    def keep(state: State, action: jax.Array, row: _Row, unroll: int = 1) -> tuple[State, State]:
        return _hold(parameters, state, action, row.informed_gains, row.shocks, unroll)

    def one_decision(now: tuple[State, Any], row: _Row) -> tuple[Any, Any]:
        state, carry = now
        next_carry, action = decide(state, carry, row)
        next_state, held = keep(state, action, row, unroll)
        return (next_state, next_carry), (state if records_later else held, carry, action)

    (final_state, _), (held, carries, actions) = jax.lax.scan(
        one_decision, start, rows, unroll=max(1, unroll // hold)
    )
    if records_later:
        held = jax.vmap(keep)(held, actions, rows)[1]
    return _Played(final_state, held, carries, actions)


def _in_parallel(
    parameters: GameParameters,
    decide: _Decide,
    start: tuple[State, Any],
    rows: _Row,
    seen: tuple[str, ...],
    wanted: jax.Array | bool,
) -> _Played:
    """Newton's method costs the cube of the state's size, so it gets only what can feed back."""
    first, fields = start[0], fields_behind(seen)

    def core(state: State, carry: Any) -> Any:
        return {name: getattr(state, name) for name in fields}, jax.tree.map(jnp.transpose, carry)

    to_vector, from_vector = by_path_vector(core(*start))

    def whole(z: jax.Array, rest: State = first) -> tuple[State, Any]:
        own, carry = from_vector(z)
        return rest._replace(**own), jax.tree.map(jnp.transpose, carry)

    def hold(state: State, action: jax.Array, row: _Row) -> tuple[State, State]:
        return _hold(parameters, state, action, row.informed_gains, row.shocks)

    def advance(z: jax.Array, action: jax.Array, row: _Row) -> jax.Array:
        state, carry = whole(z)
        return to_vector(core(hold(state, action, row)[0], decide(state, carry, row)[0]))

    def choose(z: jax.Array, row: _Row) -> jax.Array:
        return decide(*whole(z), row)[1]

    problem = newton.Recurrence(choose, advance, to_vector(core(*start)), rows)
    z, actions, effort = newton.solve(problem, wanted)
    states, carries = jax.vmap(whole)(z[:-1])
    solved = jax.vmap(hold)(states, actions, rows)[1]
    # Cash and the like follow step by step, but only for a caller who reads them.
    last, followed = jax.lax.scan(lambda state, at: hold(state, *at), first, (actions, rows))
    held = followed._replace(**{name: getattr(solved, name) for name in fields})
    return _Played(whole(z[-1], last)[0], held, carries, actions, effort)


def play(
    game: Game,
    policy: Policy,
    shocks: jax.Array,
    behaviour: Behaviour | None = None,
    noise: Any = None,
    hold: int = 1,
    engine: Engine = PLAIN,
    wanted: jax.Array | bool = True,
) -> Episodes:
    """Play one episode for each path of `shocks` (the last axis), deciding every `hold` steps.

    The policy acts, or given `noise` explores with each decision's slice of it. A `behaviour`
    decides in its place. A run that is not `wanted` may get nonsense, to spare its batch the time.
    """
    parameters, names = game.parameters, policy.observation_names
    decide, start, rows = _set_out(game, policy, shocks, behaviour, noise, hold)
    if engine.name == "parallel":
        played = _in_parallel(parameters, decide, start, rows, names, wanted)
    else:
        played = _in_sequence(parameters, decide, start, rows, engine.unroll)
    final_state, held, carries, actions, effort = played
    states = _by_step(held)
    observations = jax.vmap(partial(observe, names, parameters))(
        rows.number, take(held, (slice(None), 0))
    )
    outcomes = _outcomes(game, states, actions, shocks)
    return Episodes(observations, carries, actions, states, outcomes, final_state, effort)


class Step(NamedTuple):
    """One step of every path."""

    number: jax.Array
    state: State  # these three are from before it
    carry: Any
    observation: jax.Array
    proposed_action: jax.Array
    outcome: Outcome


def tally(
    game: Game,
    policy: Policy,
    shocks: jax.Array,
    add: Callable[[Totals | None, Step], Totals],
    behaviour: Behaviour | None = None,
    noise: Any = None,
    unroll: int = 1,
) -> tuple[Totals, State]:
    """Like `play`, but each step is added to totals and forgotten. Also gives the last state.

    The totals start as zeros in the shape of what `add` returns when it is given none.
    """
    parameters = game.parameters
    decide, start, rows = _set_out(game, policy, shocks, behaviour, noise, hold=1)

    @jax.jit  # so that it is traced once for the shapes and the loop
    def take_step(state: State, carry: Any, row: _Row) -> tuple[State, Any, Step]:
        next_carry, action = decide(state, carry, row)
        after, outcome = step(parameters, row.informed_gains[0], state, action, row.shocks[0])
        seen = observe(policy.observation_names, parameters, row.number, state)
        return after, next_carry, Step(row.number, state, carry, seen, action, outcome)

    def one_step(now: tuple[State, Any, Totals], row: _Row) -> tuple[Any, None]:
        after, next_carry, taken = take_step(*now[:2], row)
        return (after, next_carry, add(now[2], taken)), None

    shapes = jax.eval_shape(lambda: add(None, take_step(*start, take(rows, 0))[2]))
    zeros = jax.tree.map(jnp.zeros_like, shapes)
    final_state, _, totals = jax.lax.scan(one_step, (*start, zeros), rows, unroll=unroll)[0]
    return totals, final_state


def replay_decisions(
    game: Game, names: tuple[str, ...], episodes: Episodes, shocks: jax.Array
) -> Episodes:
    """Every decision of `episodes` taken again from where it was taken, under other `shocks`.

    The `observations` of the result are those that follow each decision.
    """
    parameters, actions = game.parameters, episodes.proposed_actions
    hold = parameters.steps // len(actions)
    ends, held = jax.vmap(partial(_hold, parameters))(
        take(episodes.states, slice(None, None, hold)),
        actions,
        _by_decision(game.informed_gains, hold),
        _by_decision(shocks, hold),
    )
    numbers = jnp.arange(hold, parameters.steps + 1, hold)
    states = _by_step(held)
    outcomes = _outcomes(game, states, actions, shocks)
    observations = jax.vmap(partial(observe, names, parameters))(numbers, ends)
    return episodes._replace(observations=observations, states=states, outcomes=outcomes)
