"""The two ways to get through an episode. They differ only in speed and rounding."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.game.dynamics import Dynamics, State
from brokerjax.pytrees import by_path_vector
from brokerjax.rollout import newton
from brokerjax.settings import PyTree


class Engine(NamedTuple):
    name: Literal["sequential", "parallel"] = "sequential"
    unroll: int = 1
    is_differentiable: bool = False  # the sequential engine always is


PLAIN = Engine()


class Steps(NamedTuple):
    """What is known of some steps before they are taken."""

    numbers: jax.Array
    table: PyTree
    shocks: jax.Array


class Decision(NamedTuple):
    steps: Steps  # over which its action is held
    noise: PyTree


class Plan(NamedTuple):
    """An episode that is yet to be played."""

    dynamics: Dynamics
    decide: Callable[[State, PyTree, Decision], tuple[PyTree, jax.Array]]  # -> (carry, action)
    state: State
    carry: PyTree
    decisions: Decision


class Played(NamedTuple):
    final_state: State
    held: State  # [decisions, steps of each, ...]
    carries: PyTree
    actions: jax.Array
    effort: newton.Effort | None = None


def hold(
    dynamics: Dynamics, state: State, action: jax.Array, steps: Steps, unroll: int = 1
) -> tuple[State, State]:
    """Play one action for some steps. Returns the state after them, and before each."""

    def one_step(state: State, step: Steps) -> tuple[State, State]:
        return dynamics.step(step.numbers, step.table, state, action, step.shocks)[0], state

    is_short = len(steps.numbers) <= unroll
    return jax.lax.scan(one_step, state, steps, unroll=True if is_short else unroll)


def _held(plan: Plan, states: State, actions: jax.Array) -> State:
    """The steps of all decisions at once, from where each was taken."""
    return jax.vmap(lambda *at: hold(plan.dynamics, *at)[1])(states, actions, plan.decisions.steps)


def in_sequence(plan: Plan, unroll: int) -> Played:
    length = plan.decisions.steps.numbers.shape[1]
    # Unrolled steps share kernels only if nothing is stored between them. They are then taken
    # again to be recorded.
    records_later = length > 1 and unroll > 1

    def one_decision(now: tuple[State, PyTree], decision: Decision) -> tuple[PyTree, PyTree]:
        state, carry = now
        next_carry, action = plan.decide(state, carry, decision)
        next_state, held = hold(plan.dynamics, state, action, decision.steps, unroll)
        return (next_state, next_carry), (state if records_later else held, carry, action)

    (final_state, _), (held, carries, actions) = jax.lax.scan(
        one_decision, (plan.state, plan.carry), plan.decisions, unroll=max(1, unroll // length)
    )
    return Played(
        final_state, _held(plan, held, actions) if records_later else held, carries, actions
    )


def in_parallel(
    plan: Plan, observed: tuple[str, ...], engine: Engine, wanted: jax.Array | bool
) -> Played:
    """Newton's method costs the cube of the state's size, so it gets only what can feed back."""
    dynamics, decide, first, _, decisions = plan
    entries = dynamics.feeding_back(first, observed)

    def core(state: State, carry: PyTree) -> PyTree:
        return state.x, {k: state.memory[k] for k in entries}, jax.tree.map(jnp.transpose, carry)

    to_vector, from_vector = by_path_vector(core(first, plan.carry))

    def whole(z: jax.Array, rest: State = first) -> tuple[State, PyTree]:
        x, memory, carry = from_vector(z)
        return State(x, rest.memory | memory), jax.tree.map(jnp.transpose, carry)

    def choose(z: jax.Array, decision: Decision) -> jax.Array:
        return decide(*whole(z), decision)[1].T

    def advance(z: jax.Array, action: jax.Array, decision: Decision) -> jax.Array:
        state, carry = whole(z)
        after, _ = hold(dynamics, state, action.T, decision.steps)
        return to_vector(core(after, decide(state, carry, decision)[0]))

    problem = newton.Recurrence(choose, advance, to_vector(core(first, plan.carry)), decisions)
    found = newton.solve(problem, wanted)
    z, actions, effort = (
        newton.differentiable(problem, found) if engine.is_differentiable else found
    )
    (states, carries), actions = jax.vmap(whole)(z[:-1]), actions.mT
    solved = _held(plan, states, actions)
    # The rest of the memory follows step by step, but only for a caller who reads it.
    last, followed = jax.lax.scan(
        lambda state, at: hold(dynamics, state, *at), first, (actions, decisions.steps)
    )
    held = State(solved.x, followed.memory | {key: solved.memory[key] for key in entries})
    return Played(whole(z[-1], last)[0], held, carries, actions, effort)
