"""Turning a config into the pure objects that the loop runs.

This is the only place where the answer key may be handed to an agent.
"""

import jax
import numpy as np

from brokerjax.agents.base import Agent
from brokerjax.agents.controller import Controller
from brokerjax.agents.ppo import PPO
from brokerjax.agents.recalibrate import Recalibrate
from brokerjax.agents.settings import PPOSettings, RecalibrateSettings, SupervisedSettings
from brokerjax.agents.supervised import Supervised
from brokerjax.evaluation.paths import Market
from brokerjax.exact.filter import CertaintyEquivalent
from brokerjax.exact.solution import solve_game, solve_while_tracing, training_value
from brokerjax.game.parameters import GameParameters
from brokerjax.game.rewards import ValueFunction
from brokerjax.networks.actor_critic import Actor, ActorCritic
from brokerjax.networks.scales import scales_of
from brokerjax.pytrees import as_float32
from brokerjax.rollout.policy import LinearPolicy, Policy
from brokerjax.runs.config import Config
from brokerjax.runs.hardware import Hardware
from brokerjax.training.loop import Schedule, Task


def market_of(parameters: GameParameters) -> Market:
    solution = solve_game(parameters)
    return Market(solution.game, solution.reference)


def reference_policy(game: GameParameters) -> LinearPolicy:
    return LinearPolicy(solve_game(game).reference.gains, game.dt, game.action_limit)


def believed_game(config: Config) -> GameParameters:
    """The game as the agent is told it: with the old cost, if the cost has since changed."""
    cost = config.agent.old_execution_cost
    return config.game if cost is None else config.game.model_copy(update={"execution_cost": cost})


def frozen_policy(config: Config) -> LinearPolicy | None:
    """The rule solved at the old cost, if the agent starts from one."""
    is_known = config.agent.old_execution_cost is not None
    return reference_policy(believed_game(config)) if is_known else None


def potential_of(settings: PPOSettings, game: GameParameters) -> ValueFunction | None:
    """The shaping potential, if any. Refuses a training reward that has no optimum."""
    # The other forms sum to the payoff, which `solve_game` has checked.
    if settings.shaping or settings.reward == "first_order":
        value = training_value(solve_game(game).game, settings.reward)
        return value if settings.shaping else None
    return None


def agent_of(config: Config) -> Agent:
    settings, game = config.agent, believed_game(config)
    agent: Agent
    if isinstance(settings, PPOSettings):
        base = frozen_policy(config)
        blank = ActorCritic({}, scales_of(game), game.action_limit, base, settings.network)
        agent = PPO(settings, blank, potential_of(settings, config.training_game))
    elif isinstance(settings, SupervisedSettings):
        pupil = Actor({}, scales_of(game), game.action_limit, None, settings.network)
        agent = Supervised(settings, pupil, reference_policy(game))
    elif isinstance(settings, RecalibrateSettings):
        agent = Recalibrate(settings, game, reference_policy(game), solve_while_tracing)
    else:
        market = market_of(game)
        agent = Controller(CertaintyEquivalent(market.game, market.reference.gains))
    return as_float32(agent)


def policy_template(config: Config) -> Policy:
    """The structure of the policy that `config` trains, with no weights in it."""
    agent = agent_of(config)
    policy: Policy = jax.eval_shape(lambda: agent.policy(agent.init(jax.random.key(0))))
    return policy


def task_of(config: Config) -> Task:
    """The task of seed 0. Raises `InputError` if the game or the training reward has no optimum."""
    markets = as_float32([market_of(config.training_game), market_of(config.game)])
    return Task(np.uint32(0), agent_of(config), *markets)


def schedule_of(config: Config, hardware: Hardware) -> Schedule:
    return Schedule(
        updates=config.updates,
        periods=min(config.training.validations, config.updates),
        validation_paths=config.evaluation.validation_paths,
        path_seed=config.evaluation.seed,
        block=hardware.path_block(config.game.steps),
    )
