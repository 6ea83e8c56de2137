"""Turning a config into the pure objects that the loop runs.

This is the only place where the answer key may be handed to an agent.
"""

from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from brokerjax.agents.base import Agent, Spec
from brokerjax.config.schema import Config
from brokerjax.errors import InputError
from brokerjax.game.actions import bounds_of
from brokerjax.game.base import Game, RewardForm
from brokerjax.pytrees import as_float32
from brokerjax.rollout.policy import LinearPolicy, Policy
from brokerjax.runs.games import prepared
from brokerjax.runs.judge import Judge, judge_of
from brokerjax.training.loop import Task
from brokerjax.training.prepared import PreparedGame


class GameAnswers(NamedTuple):
    """An `AnswerKey`."""

    believed: PreparedGame
    training: PreparedGame

    @property
    def game(self) -> Game:
        return self.believed.game

    def rule(self, name: str, **assumed: float) -> Policy:
        if name not in (rules := self.believed.changed(**assumed).rules):
            raise InputError(f"{self.game.name} has no rule {name}. It has {', '.join(rules)}.")
        return rules[name]

    def linear_reference(self, **assumed: float) -> LinearPolicy:
        if not isinstance(reference := self.rule("reference", **assumed), LinearPolicy):
            raise InputError(f"This agent needs a linear-quadratic game, unlike {self.game.name}.")
        return reference

    def potential(self, reward: RewardForm) -> np.ndarray:
        if (values := self.training.training_values(reward)) is None:
            raise InputError(f"Shaping needs a linear-quadratic game, unlike {self.game.name}.")
        return values


def agent_of(config: Config, is_blank: bool = False) -> Agent:
    """A blank one has only the right shapes, for stored arrays to fill."""
    settings, game, training = config.agent, config.game, prepared(config.training_game)
    believed = prepared(game).changed(**settings.base_game)  # it is not told of the change
    spec = Spec(
        steps=training.game.steps,
        horizon=game.horizon,
        action_names=tuple(game.action_names),
        bounds=bounds_of(game, np),
        encoder=partial(believed.encoder, is_blank=is_blank),
        answer_key=GameAnswers(believed, training) if settings.uses_reference else None,
    )
    if jax.tree_util.all_leaves([agent := settings.build(spec)]):
        raise InputError(f"{settings.name}.build should return a flax.struct.PyTreeNode.")
    return as_float32(agent)


def frozen_policy(config: Config) -> Policy | None:
    """The rule that the agent starts from, if it has one."""
    game, changes = prepared(config.game), config.agent.base_game
    return GameAnswers(game, game).linear_reference(**changes) if changes else None


def policy_template(config: Config) -> Policy:
    """The structure of the policy that `config` trains, with no weights in it."""
    agent = agent_of(config, is_blank=True)
    return jax.eval_shape(lambda: agent.policy(agent.init(jax.random.key(0))))


def task_of(config: Config, judge: Judge | None = None) -> Task:
    """The task of seed 0. Raises `InputError` if the game or the training reward has no optimum."""
    game, training = prepared(config.game).checked(), prepared(config.training_game)
    training.check_reward(config.agent.training_return.reward)
    agent, judged = agent_of(config), (judge or judge_of(config)).problem
    # A numerical answer would cost more at every step of training than the learning does.
    trained = training.problem if judged.answer else training.problem._replace(answer=None)
    return Task(np.uint32(0), agent, trained, judged, game.floor)
