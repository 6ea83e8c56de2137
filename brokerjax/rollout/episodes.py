"""The one simulator: play whole episodes, and record or tally them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import chex
import jax
import jax.numpy as jnp

from brokerjax.game.base import RewardForm
from brokerjax.game.dynamics import Dynamics, Outcome, State
from brokerjax.game.observation import observe
from brokerjax.pytrees import row_of, take
from brokerjax.rollout import engines
from brokerjax.rollout.engines import PLAIN, Decision, Engine, Plan, Steps
from brokerjax.rollout.newton import Effort
from brokerjax.rollout.policy import Decider, Policy
from brokerjax.settings import PyTree

Totals = TypeVar("Totals")


class Episodes(NamedTuple):
    """A record of play. Under `jit`, a part that nobody reads is never computed."""

    observations: jax.Array  # these three are [decisions, paths, ...]
    carries: PyTree
    proposed_actions: jax.Array
    states: State  # these two are [steps, ...]
    outcomes: Outcome
    final_state: State
    effort: Effort | None = None  # of the parallel engine

    def rewards(
        self, form: RewardForm = "terminal", potential: jax.Array | None = None
    ) -> jax.Array:
        """[steps, paths]. A `potential` of [steps, y, y] adds Φ(x') − Φ(x), Φ(x) = yᵀ potential y.

        That sums to −Φ(x₀) whatever is played, so it changes no ranking (Ng et al. 1999).
        """
        steps = len(self.states.x)
        rewards = self.outcomes.reward_in(form, jnp.arange(steps)[:, None] == steps - 1)
        if potential is None:
            return rewards
        return rewards + jnp.diff(potential_at(potential, self.states.x), axis=0, append=0)


def potential_at(potential: jax.Array, x: jax.Array) -> jax.Array:
    y = jnp.concatenate([x, jnp.ones_like(x[..., :1, :])], axis=-2)
    return jnp.einsum("...ip,...ij,...jp->...p", y, potential, y, precision="highest")


def _steps(dynamics: Dynamics, shocks: jax.Array) -> Steps:
    return Steps(jnp.arange(dynamics.game.steps), dynamics.table, shocks)


def _by_decision(steps: Steps, hold: int) -> Steps:
    return jax.tree.map(lambda rows: rows.reshape(len(rows) // hold, hold, *rows.shape[1:]), steps)


def _by_step(held: State) -> State:
    return jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2), held)


def _outcomes(dynamics: Dynamics, states: State, actions: jax.Array, shocks: jax.Array) -> Outcome:
    # Only the state has to advance step by step; the rest is cheaper for all steps at once.
    actions = jnp.repeat(actions, len(shocks) // len(actions), axis=0)
    numbers, table, _ = _steps(dynamics, shocks)
    return jax.vmap(dynamics.step)(numbers, table, states, actions, shocks)[1]


def _plan(
    dynamics: Dynamics,
    policy: Policy,
    shocks: jax.Array,
    noise: PyTree,
    decider: Decider | None,
    hold: int,
) -> Plan:
    game, paths = dynamics.game, shocks.shape[-1]
    chex.assert_shape(shocks, (game.steps, dynamics.shocks, paths))

    def decide(state: State, carry: PyTree, decision: Decision) -> tuple[PyTree, jax.Array]:

        seen = observe(policy.observation_names, dynamics, decision.steps.numbers[0], state)
        if decider is None and noise is None:
            carry, action = policy.act(carry, seen)
        else:
            carry, action = (decider or policy.explore)(carry, seen, decision.noise)
        chex.assert_shape(action, (paths, len(game.action_names)))
        return carry, action

    steps = _by_decision(_steps(dynamics, shocks), hold)
    decisions = Decision(steps, noise)
    return Plan(dynamics, decide, dynamics.start(shocks[0]), policy.initial_carry(paths), decisions)


def play(
    dynamics: Dynamics,
    policy: Policy,
    shocks: jax.Array,
    noise: PyTree = None,
    *,
    decider: Decider | None = None,
    hold: int = 1,
    engine: Engine = PLAIN,
    wanted: jax.Array | bool = True,
) -> Episodes:
    """Play one episode for each path of `shocks` (the last axis), deciding every `hold` steps.

    The policy acts, or given `noise` explores with each decision's slice of it. A `decider` takes
    its place. A run that is not `wanted` may get nonsense, to spare its batch the time.
    """
    plan, names = _plan(dynamics, policy, shocks, noise, decider, hold), policy.observation_names
    if engine.name == "parallel":
        played = engines.in_parallel(plan, names, engine, wanted)
    else:
        played = engines.in_sequence(plan, engine.unroll)
    final_state, held, carries, actions, effort = played
    deciding = take((plan.decisions.steps.numbers, held), (slice(None), 0))
    observations, states = jax.vmap(partial(observe, names, dynamics))(*deciding), _by_step(held)
    outcomes = _outcomes(dynamics, states, actions, shocks)
    return Episodes(observations, carries, actions, states, outcomes, final_state, effort)


class Step(NamedTuple):
    """One step of every path."""

    number: jax.Array
    state: State  # these three are from before it
    carry: PyTree
    observation: jax.Array
    proposed_action: jax.Array
    shock: jax.Array
    outcome: Outcome


def tally(
    dynamics: Dynamics,
    policy: Policy,
    shocks: jax.Array,
    add: Callable[[Totals | None, Step], Totals],
    noise: PyTree = None,
    decider: Decider | None = None,
    unroll: int = 1,
    between: tuple[jax.Array | int, jax.Array | int] | None = None,
    start: tuple[State, PyTree] | None = None,
) -> tuple[Totals, tuple[State, PyTree]]:
    """Like `play`, but each step is added to totals and forgotten. Also gives where it ended.

    The totals start as zeros in the shape of what `add` returns when it is given none. To play a
    part, give the step numbers that it lies `between`, and the state and carry at its `start`.
    """
    _, decide, first, carry, decisions = _plan(dynamics, policy, shocks, noise, decider, hold=1)
    start = start or (first, carry)

    @jax.jit  # so that it is traced once for the shapes and the loop
    def take_step(state: State, carry: PyTree, decision: Decision) -> tuple[State, PyTree, Step]:
        number, row, shock = take(decision.steps, 0)
        next_carry, action = decide(state, carry, decision)
        after, outcome = dynamics.step(number, row, state, action, shock)
        seen = observe(policy.observation_names, dynamics, number, state)
        return after, next_carry, Step(number, state, carry, seen, action, shock, outcome)

    def one_step(now: tuple[State, PyTree, Totals], decision: Decision) -> tuple[PyTree, None]:
        after, next_carry, taken = take_step(*now[:2], decision)
        return (after, next_carry, add(now[2], taken)), None

    shapes = jax.eval_shape(lambda: add(None, take_step(*start, take(decisions, 0))[2]))
    zeros = jax.tree.map(jnp.zeros_like, shapes)
    if between is None:
        state, carry, totals = jax.lax.scan(one_step, (*start, zeros), decisions, unroll=unroll)[0]
    else:
        state, carry, totals = jax.lax.fori_loop(
            *between, lambda n, now: one_step(now, row_of(decisions, n))[0], (*start, zeros)
        )
    return totals, (state, carry)


def replay_decisions(
    dynamics: Dynamics, names: tuple[str, ...], episodes: Episodes, shocks: jax.Array
) -> Episodes:
    """Every decision of `episodes` taken again from where it was taken, under other `shocks`.

    The `observations` of the result are those that follow each decision.
    """
    actions = episodes.proposed_actions
    hold = dynamics.game.steps // len(actions)
    steps = _by_decision(_steps(dynamics, shocks), hold)
    starts = take(episodes.states, slice(None, None, hold))
    ends, held = jax.vmap(partial(engines.hold, dynamics))(starts, actions, steps)
    states = _by_step(held)
    observations = jax.vmap(partial(observe, names, dynamics))(steps.numbers[:, -1] + 1, ends)
    outcomes = _outcomes(dynamics, states, actions, shocks)
    return episodes._replace(observations=observations, states=states, outcomes=outcomes)
