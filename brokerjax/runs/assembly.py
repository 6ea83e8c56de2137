"""Turning a config into the pure objects that the loop runs.

This is the only place where the answer key may be handed to an agent.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from brokerjax.agents.base import Agent, Spec
from brokerjax.agents.settings.common import AgentSettings
from brokerjax.config.schema import Config, EngineName
from brokerjax.errors import InputError
from brokerjax.evaluation.rules import fixed_rules
from brokerjax.exact.solution import problem_of, training_values
from brokerjax.games.actions import bounds_of
from brokerjax.games.base import Game, RewardForm
from brokerjax.networks.pilot import encoder_for
from brokerjax.networks.settings import NetworkSettings
from brokerjax.pytrees import as_float32
from brokerjax.rollout.engines import Engine
from brokerjax.rollout.policy import LinearPolicy, Policy
from brokerjax.runs.hardware import Hardware
from brokerjax.training.loop import Schedule, Task


def check_playable(game: Game) -> None:
    """Raise `InputError`, naming the method, unless it can be traced and stays finite."""
    problem_of(game)
    encoder_for(game, NetworkSettings())


def _at_cost(game: Game, cost: float | None) -> Game:
    if cost is not None and "execution_cost" not in type(game).model_fields:
        raise InputError(f"{game.name} has no execution_cost for the agent to assume another of.")
    return game if cost is None else game.model_copy(update={"execution_cost": cost})


class AnswerKey(NamedTuple):
    game: Game
    training_game: Game

    def rule(self, name: str, cost: float | None = None) -> Policy:
        if name not in (rules := fixed_rules(_at_cost(self.game, cost))):
            raise InputError(f"{self.game.name} has no rule {name}. It has {', '.join(rules)}.")
        return rules[name]

    def linear_reference(self, cost: float | None = None) -> LinearPolicy:
        if not isinstance(reference := self.rule("reference", cost), LinearPolicy):
            raise InputError(f"This agent needs a linear-quadratic game, unlike {self.game.name}.")
        return reference

    def potential(self, reward: RewardForm) -> Any:
        if (values := training_values(self.training_game, reward)) is None:
            raise InputError(
                f"agent.shaping needs a linear-quadratic game, unlike {self.game.name}."
            )
        return values


def build_agent(settings: AgentSettings, game: Game, training_game: Game) -> Agent:
    believed = _at_cost(game, settings.old_execution_cost)  # it is not told of a change of cost
    spec = Spec(
        steps=training_game.steps,
        horizon=game.horizon,
        action_names=tuple(game.action_names),
        bounds=bounds_of(game, np),
        encoder=partial(encoder_for, believed),
        answer_key=AnswerKey(believed, training_game) if settings.uses_reference else None,
    )
    agent = settings.build(spec)
    if jax.tree_util.all_leaves([agent]):
        raise InputError(f"{settings.name}.build should return a flax.struct.PyTreeNode.")
    return as_float32(agent)


def agent_of(config: Config) -> Agent:
    return build_agent(config.agent, config.game, config.training_game)


def frozen_policy(config: Config) -> Policy | None:
    """The rule solved at the old cost, if the agent starts from one."""
    cost = config.agent.old_execution_cost
    return None if cost is None else AnswerKey(config.game, config.game).linear_reference(cost)


def policy_template(config: Config) -> Policy:
    """The structure of the policy that `config` trains, with no weights in it."""
    agent = agent_of(config)
    policy: Policy = jax.eval_shape(lambda: agent.policy(agent.init(jax.random.key(0))))
    return policy


def task_of(config: Config) -> Task:
    """The task of seed 0. Raises `InputError` if the game or the training reward has no optimum."""
    check_playable(config.game)
    problems = as_float32([problem_of(config.training_game), problem_of(config.game)])
    # The other forms sum to the payoff.
    if (reward := config.agent.training_return.reward) not in ("terminal", "running"):
        training_values(config.training_game, reward)
    return Task(np.uint32(0), agent_of(config), *problems)


def schedule_of(config: Config, hardware: Hardware, engine: EngineName = "sequential") -> Schedule:
    return Schedule(
        updates=config.updates,
        periods=min(config.training.validations, config.updates),
        validation_paths=config.evaluation.validation_paths,
        path_seed=config.evaluation.seed,
        block=hardware.path_block(config.game),
        engine=Engine(engine, hardware.unroll(config)),
        transitions_per_update=config.transitions_per_update,
        takes_turns=hardware.divisible_share(config) > 0,
    )
