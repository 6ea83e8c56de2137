"""The training loop for one run. It knows agents only through `init`, `update` and `policy`.

A run depends only on its task and the update's number. So it may be stopped after any update,
and batched with any other runs, without changing its course.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.agents.base import Agent, Progress
from brokerjax.errors import InputError
from brokerjax.evaluation.paths import Paths, score_paths, step_regrets
from brokerjax.exact.solution import Problem
from brokerjax.game.actions import Bounds
from brokerjax.pytrees import all_finite, select
from brokerjax.rollout.engines import PLAIN, Engine
from brokerjax.rollout.logged import Log
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.randomness import Stream, stream_key
from brokerjax.rollout.simulator import Simulator
from brokerjax.settings import PyTree


class Task(NamedTuple):
    """The traced half of a run: all that may differ within a batch."""

    seed: jax.Array | np.uint32
    agent: Agent
    training_problem: Problem
    problem: Problem
    floor: jax.Array | np.float32  # a validation payoff below this is an explosion


class Schedule(NamedTuple):
    """The static half. Updates are divided into `periods`, each ending in a validation."""

    updates: int
    periods: int
    validation_paths: int
    path_seed: int
    block: int
    engine: Engine = PLAIN
    transitions_per_update: int | None = None  # as the agent declares them

    def period_of(self, update: PyTree) -> PyTree:
        """The period that holds a zero-based update; also the periods complete before it."""
        return update * self.periods // max(self.updates, 1)

    def end_of(self, period: PyTree) -> PyTree:
        """The number of updates done when a period ends."""
        return -(-(period + 1) * self.updates // max(self.periods, 1))

    @property
    def validation(self) -> Paths:
        key = stream_key(Stream.VALIDATION, self.path_seed)
        return Paths(key, self.validation_paths, self.block, self.engine.unroll)


class RunState(NamedTuple):
    updates_done: jax.Array
    diverged: jax.Array
    agent: PyTree
    best_policy: Policy
    best_payoff: jax.Array
    best_update: jax.Array
    metric_sums: dict[str, jax.Array]  # [periods]
    exploration_costs: jax.Array  # [periods]; like the losses, zero without an answer key
    validation_payoffs: jax.Array  # [periods]
    validation_losses: jax.Array  # [periods]


@partial(jax.jit, static_argnums=0)  # so that `start` and `advance` share one trace
def _update_agent(
    schedule: Schedule,
    task: Task,
    agent_state: PyTree,
    update: jax.Array,
    is_due: jax.Array,
    log: Log | None,
) -> tuple[PyTree, dict[str, jax.Array], jax.Array]:
    key = jax.random.fold_in(stream_key(Stream.TRAINING, task.seed), update)
    source = (
        Simulator(task.training_problem.dynamics, schedule.engine, is_due) if log is None else log
    )
    agent_state, report = task.agent.update(
        agent_state, source, key, Progress(update, schedule.updates)
    )
    if report.trades is None:
        return agent_state, report.metrics, jnp.array(0.0 if log is not None else jnp.nan)
    (x, actions, effort), metrics = report.trades, report.metrics
    played, declared = len(x) * x.shape[-1], schedule.transitions_per_update
    if declared is not None and played > declared:
        raise InputError(
            f"An update plays {played} transitions, but its settings declare {declared}."
        )
    if effort is not None:
        metrics = metrics | {
            "newton_iterations": effort.iterations.max(),
            "fallbacks": effort.fell_back.sum(),
        }
    if (answer := task.training_problem.answer) is None:
        return agent_state, metrics, jnp.zeros(())
    return agent_state, metrics, step_regrets(answer, x, actions.mT).sum()


def start(schedule: Schedule, task: Task, log: Log | None = None) -> RunState:
    agent_state = task.agent.init(stream_key(Stream.INITIALISATION, task.seed))
    zero, by_period = jnp.zeros((), jnp.int32), jnp.zeros(schedule.periods)
    first = (agent_state, zero, ~jnp.array(False), log)
    metrics = jax.eval_shape(lambda: _update_agent(schedule, task, *first)[1])
    return RunState(
        updates_done=zero,
        diverged=jnp.array(False),
        agent=agent_state,
        best_policy=task.agent.policy(agent_state),
        best_payoff=jnp.array(-jnp.inf, jnp.float32),
        best_update=zero,
        metric_sums=dict.fromkeys(metrics, by_period),
        exploration_costs=by_period,
        validation_payoffs=by_period,
        validation_losses=by_period,
    )


def _without_bounds(policy: Policy) -> list[PyTree]:
    """Its arrays but the bounds, which are infinite on an open side."""
    parts = jax.tree.leaves(policy, is_leaf=lambda part: isinstance(part, Bounds))
    return [part for part in parts if not isinstance(part, Bounds)]


def _learn(
    schedule: Schedule, task: Task, state: RunState, update: jax.Array, log: Log | None
) -> RunState:
    is_due = (state.updates_done == update) & ~state.diverged
    agent_state, metrics, cost = _update_agent(schedule, task, state.agent, update, is_due, log)
    period = schedule.period_of(update)
    learnt = state._replace(
        updates_done=update + 1,
        agent=agent_state,
        metric_sums={k: sums.at[period].add(metrics[k]) for k, sums in state.metric_sums.items()},
        exploration_costs=state.exploration_costs.at[period].add(cost),
    )
    is_sound = all_finite((_without_bounds(task.agent.policy(agent_state)), metrics))
    diverged = state.diverged | (is_due & ~is_sound)
    return select(is_due & is_sound, learnt, state)._replace(diverged=diverged)


def _validate(
    schedule: Schedule, task: Task, state: RunState, update: jax.Array, is_due: jax.Array
) -> RunState:
    policy, period = task.agent.policy(state.agent), schedule.period_of(update)
    scores = score_paths(task.problem, policy, schedule.validation)
    payoff, loss = scores["payoff"].mean(), jnp.mean(scores.get("regret", 0.0))
    # A learner may recover from one bad spell, but not from two or from its last.
    was_sound = (period == 0) | (state.validation_payoffs[period - 1] > task.floor)
    may_recover = was_sound & (period < schedule.periods - 1)
    validated = state._replace(
        diverged=~(payoff > task.floor) & ~may_recover,
        validation_payoffs=state.validation_payoffs.at[period].set(payoff),
        validation_losses=state.validation_losses.at[period].set(loss),
    )
    state = select(is_due, validated, state)
    record = state._replace(best_policy=policy, best_payoff=payoff, best_update=state.updates_done)
    return select(is_due & (payoff > state.best_payoff), record, state)


def advance(
    schedule: Schedule,
    task: Task,
    state: RunState,
    first: jax.Array,
    stop: jax.Array,
    log: Log | None = None,
) -> RunState:
    """Run updates `first` to `stop`, exclusive. A run that is ahead of them or diverged waits.

    The bounds are shared by a whole batch, so validation is a true branch even under `vmap`.
    So is the `log`, which an offline agent gets in place of a simulator.
    """

    def one_update(update: jax.Array, before: RunState) -> RunState:
        learnt = _learn(schedule, task, before, update, log)
        has_learnt = learnt.updates_done > before.updates_done
        validated = jax.lax.cond(
            schedule.period_of(update + 1) > schedule.period_of(update),
            lambda: _validate(schedule, task, learnt, update, has_learnt)._replace(agent=None),
            lambda: learnt._replace(agent=None),
        )
        return validated._replace(agent=learnt.agent)  # a branch would copy it

    return jax.lax.fori_loop(jnp.int32(first), jnp.int32(stop), one_update, state)
