"""Turning a config into the pure objects that the loop runs.

This is the only place where the answer key may be handed to an agent.
"""

import jax
import numpy as np

from brokerjax.agents.base import Agent
from brokerjax.agents.ppo import PPO
from brokerjax.evaluation.paths import Market
from brokerjax.exact.solution import check_training_reward, solve_game
from brokerjax.game.parameters import GameParameters
from brokerjax.networks.actor_critic import ActorCritic
from brokerjax.networks.scales import scales_of
from brokerjax.pytrees import as_float32
from brokerjax.rollout.policy import Policy
from brokerjax.runs.config import Config
from brokerjax.runs.hardware import Hardware
from brokerjax.training.loop import Schedule, Task


def market_of(parameters: GameParameters) -> Market:
    solution = solve_game(parameters)
    return Market(solution.game, solution.reference)


def agent_of(config: Config) -> Agent:
    settings, game = config.agent, config.game
    blank = ActorCritic({}, scales_of(game), game.action_limit, None, settings.network)
    return as_float32(PPO(settings, blank))


def policy_template(config: Config) -> Policy:
    """The structure of the policy that `config` trains, with no weights in it."""
    agent = agent_of(config)
    policy: Policy = jax.eval_shape(lambda: agent.policy(agent.init(jax.random.key(0))))
    return policy


def task_of(config: Config) -> Task:
    """The task of seed 0. Raises `InputError` if the game or the training reward has no optimum."""
    market, training_market = market_of(config.game), market_of(config.training_game)
    if (reward := getattr(config.agent, "reward", None)) == "first_order":
        check_training_reward(training_market.game, reward)  # other forms sum to the payoff
    return Task(np.uint32(0), agent_of(config), as_float32(training_market), as_float32(market))


def schedule_of(config: Config, hardware: Hardware) -> Schedule:
    return Schedule(
        updates=config.updates,
        periods=min(config.training.validations, config.updates),
        validation_paths=config.evaluation.validation_paths,
        path_seed=config.evaluation.seed,
        block=hardware.path_block(config.game.steps),
    )
