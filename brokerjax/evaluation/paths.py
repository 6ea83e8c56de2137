"""Scoring a policy path by path against the answer key."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.evaluation.measures import OVER_STEPS
from brokerjax.evaluation.rules import Optimal
from brokerjax.exact.answers import Answer, LinearAnswer, NumericalAnswer
from brokerjax.exact.solution import Problem
from brokerjax.game.actions import clip
from brokerjax.game.dynamics import Dynamics, State
from brokerjax.game.observation import observable
from brokerjax.rollout.episodes import Step, tally
from brokerjax.rollout.policy import Policy, following
from brokerjax.rollout.randomness import game_shocks
from brokerjax.settings import PyTree

PathScores = dict[str, jax.Array]


class Paths(NamedTuple):
    """The first `total` paths of a random stream, simulated `block` at a time."""

    key: jax.Array
    total: int
    block: int
    unroll: int = 1


def step_regrets(answer: Answer, x: jax.Array, actions: jax.Array) -> jax.Array:
    """The expected payoff that each executed action gave up. All three have steps first."""
    return jax.vmap(answer.regret)(jnp.arange(len(x)), x, actions)


def _loss(answer: NumericalAnswer, taken: Step) -> PathScores:
    return {"regret": answer.loss(taken.number, taken.state.x, taken.outcome.action, taken.shock)}


def _step_scores(problem: Problem, policy: Policy, taken: Step) -> PathScores:
    """Each step's part in the measures that are sums or means over an episode."""
    (dynamics, answer), (number, state, *_, outcome) = problem, taken
    scores = {
        "payoff": outcome.reward_in("terminal", number == dynamics.game.steps - 1),
        "clipped_share": (taken.proposed_action != outcome.action).mean(-1, dtype=float),
    }
    if outcome.profit is not None:
        scores["pnl"] = outcome.profit
    if isinstance(answer, NumericalAnswer):
        scores |= _loss(answer, taken)
    elif answer is not None:
        best = clip(answer.action(number, state.x), dynamics.bounds)
        scores["regret"] = answer.regret(number, state.x, outcome.action)
        scores["squared_action_error"] = ((outcome.action - best) ** 2).mean(-1)
    truth = observable(dynamics, number, state)
    return scores | policy.measures(taken.carry, taken.observation, outcome.action, truth)


def _totals(
    measure: Callable[[Step], PathScores],
    dynamics: Dynamics,
    policy: Policy,
    shocks: jax.Array,
    **how: PyTree,
) -> tuple[PathScores, State]:
    def add(totals: PathScores | None, taken: Step) -> PathScores:
        scores = measure(taken)
        if totals is None:
            return scores
        return {
            name: (jnp.maximum if OVER_STEPS[name] == "max" else jnp.add)(totals[name], score)
            for name, score in scores.items()
        }

    totals, (final_state, _) = tally(dynamics, policy, shocks, add, **how)
    steps = dynamics.game.steps
    return {k: v / steps if OVER_STEPS[k] == "mean" else v for k, v in totals.items()}, final_state


def score_shocks(problem: Problem, policy: Policy, shocks: jax.Array, **how: PyTree) -> PathScores:
    """One number for each path of `shocks` and each measure. `how` is passed to `tally`."""
    measure = partial(_step_scores, problem, policy)
    if "noise" not in how:
        how["decider"] = lambda carry, seen, _: policy.propose_action(carry, seen)
    if isinstance(problem.answer, NumericalAnswer):
        how["unroll"] = 1  # each copy of its step is slow to compile
    scores, final_state = _totals(measure, problem.dynamics, policy, shocks, **how)
    if isinstance(problem.answer, LinearAnswer):
        scores["lq_loss"] = scores["regret"]
    elif isinstance(answer := problem.answer, NumericalAnswer):
        reference = Optimal(problem.dynamics.game, answer)
        if isinstance(policy, Optimal):  # played twice, it would differ from itself by rounding
            scores["regret"] = jnp.zeros_like(scores["regret"])
        else:
            own = _totals(partial(_loss, answer), problem.dynamics, reference, shocks)[0]
            scores["regret"] -= own["regret"]
    return scores | problem.dynamics.final_scores(final_state)


def held_out_error(
    dynamics: Dynamics, teacher: Policy, policy: Policy, shocks: jax.Array
) -> PathScores:
    """The policy's squared action error on paths that its teacher drives."""

    def measure(taken: Step) -> PathScores:
        own = policy.act(taken.carry, taken.observation)[1]
        return {"squared_held_out": ((own - taken.proposed_action) ** 2).mean(-1)}

    return _totals(measure, dynamics, policy, shocks, decider=following(teacher, policy))[0]


def score_paths(problem: Problem, policy: Policy, paths: Paths) -> PathScores:
    """One number a path for each measure. Memory depends on the block, not on the count."""
    blocks = -(-paths.total // paths.block)
    numbers = jnp.arange(blocks * -(-paths.total // blocks)).reshape(blocks, -1)

    def one_block(own: jax.Array) -> PathScores:
        shocks = game_shocks(problem.dynamics, paths.key, own)
        return score_shocks(problem, policy, shocks, unroll=paths.unroll)

    scores = jax.lax.map(one_block, numbers)
    return {name: values.ravel()[: paths.total] for name, values in scores.items()}
