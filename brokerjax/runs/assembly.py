"""Turning a config into the pure objects that the loop runs.

This is the only place where the answer key may be handed to an agent.
"""

from typing import Any

import jax
import numpy as np

from brokerjax.agents.a3c import A2C, A3C
from brokerjax.agents.apg import APG
from brokerjax.agents.base import Agent
from brokerjax.agents.bc import BC
from brokerjax.agents.bcq import BCQ
from brokerjax.agents.controller import Controller
from brokerjax.agents.cql import CQL
from brokerjax.agents.ddpg import DDPG
from brokerjax.agents.dqn import DQN
from brokerjax.agents.iql import IQL
from brokerjax.agents.offline import OfflineQ
from brokerjax.agents.ppo import PPO
from brokerjax.agents.recalibrate import Recalibrate
from brokerjax.agents.reinforce import Reinforce
from brokerjax.agents.sac import SAC
from brokerjax.agents.settings.common import GradientSettings, ModelFreeSettings
from brokerjax.agents.settings.model_based import (
    APGSettings,
    ControllerSettings,
    HedgeSettings,
    KalmanSettings,
    RecalibrateSettings,
    SupervisedSettings,
    SwitchingSettings,
)
from brokerjax.agents.settings.off_policy import DQNSettings, OffPolicySettings
from brokerjax.agents.settings.offline import BCQSettings, BCSettings, OfflineSettings
from brokerjax.agents.settings.on_policy import OnPolicySettings
from brokerjax.agents.supervised import Supervised
from brokerjax.agents.td3 import TD3
from brokerjax.agents.trpo import TRPO
from brokerjax.evaluation.paths import Market
from brokerjax.exact.filter import CertaintyEquivalent
from brokerjax.exact.hedges import simple_hedges
from brokerjax.exact.kalman import Kalman, filter_matrices
from brokerjax.exact.solution import solve_game, solve_while_tracing, training_value
from brokerjax.game.observation import SEEN
from brokerjax.game.parameters import GameParameters
from brokerjax.game.pieces import pieces_of
from brokerjax.game.rewards import ValueFunction
from brokerjax.networks.actors import Actor
from brokerjax.networks.critics import ActorCritic, ActorWithQ, ConstrainedQ, GreedyQ, Judged
from brokerjax.networks.scales import scales_of
from brokerjax.pytrees import as_float32
from brokerjax.rollout.episodes import Engine
from brokerjax.rollout.policy import LinearPolicy, Policy
from brokerjax.rollout.switching import Switching
from brokerjax.runs.config import Config, EngineName
from brokerjax.runs.hardware import Hardware
from brokerjax.training.loop import Schedule, Task

_LEARNERS: dict[str, Any] = {
    "ppo": PPO,
    "reinforce": Reinforce,
    "a2c": A2C,
    "a3c": A3C,
    "trpo": TRPO,
    "ddpg": DDPG,
    "td3": TD3,
    "sac": SAC,
    "dqn": DQN,
    "bc": BC,
    "bcq": BCQ,
    "cql": CQL,
    "iql": IQL,
    "offline_td3": OfflineQ,
}


def market_of(parameters: GameParameters) -> Market:
    """Imports any pieces of the user's, so they must be ones that the user has named."""
    game, reference, _ = solve_game(parameters)
    pieces_of(parameters)  # refuses one that cannot be loaded
    return Market(game, reference if parameters.has_answer else None)


def value_of(parameters: GameParameters) -> float | None:
    """The optimum's expected payoff, where it is known."""
    return float(solve_game(parameters).reference.value) if parameters.has_answer else None


def reference_policy(game: GameParameters) -> LinearPolicy:
    return LinearPolicy(solve_game(game).reference.gains, game.dt, game.action_limit)


def fixed_rules(game: GameParameters) -> dict[str, Any]:
    """The gains of the reference and of the simple hedges."""
    solution = solve_game(game)
    return {"reference": solution.reference.gains, **simple_hedges(solution.game)}


def _at_cost(game: GameParameters, cost: float | None) -> GameParameters:
    return game if cost is None else game.model_copy(update={"execution_cost": cost})


def believed_game(config: Config) -> GameParameters:
    """The game as the agent is told it: with the old cost, if the cost has since changed."""
    return _at_cost(config.game, config.agent.old_execution_cost)


def frozen_policy(config: Config) -> LinearPolicy | None:
    """The rule solved at the old cost, if the agent starts from one."""
    is_known = config.agent.old_execution_cost is not None
    return reference_policy(believed_game(config)) if is_known else None


def potential_of(settings: ModelFreeSettings, game: GameParameters) -> ValueFunction | None:
    """The shaping potential, if any. Refuses a training reward that has no optimum."""
    shaping = getattr(settings, "shaping", False)
    # The other forms sum to the payoff, which `solve_game` has checked.
    if shaping or settings.reward == "first_order":
        value = training_value(solve_game(game).game, settings.reward)
        return value if shaping else None
    return None


def _blank(kind: type[Actor], config: Config, **particulars: Any) -> Any:
    """A policy with its scales, limit and any base rule, but no weights."""
    game, settings = believed_game(config), config.agent
    assert isinstance(settings, GradientSettings)
    base = frozen_policy(config)
    return kind({}, scales_of(game), game.action_limit, base, settings.network, **particulars)


def _q_learner(settings: OffPolicySettings, config: Config) -> ActorWithQ:
    interval = 1 / settings.decisions_on(config.training_game.steps)
    shared = {"interval": interval, "reward_scale": settings.reward_scale}
    if isinstance(settings, DQNSettings):
        return _blank(GreedyQ, config, speed_count=settings.speeds, **shared)
    form = "squashed" if config.agent.name == "sac" else "gaussian"
    return _blank(ActorWithQ, config, form=form, **shared)


def _offline_learner(settings: OfflineSettings, config: Config) -> Actor:
    if isinstance(settings, BCSettings):
        return _blank(Actor, config)
    # Here V is the whole value of a state, so no share of A is added to it.
    if isinstance(settings, BCQSettings):
        limits = {"speed_count": settings.candidates, "perturbation": settings.perturbation}
        return _blank(ConstrainedQ, config, interval=0.0, **limits)
    return _blank(ActorWithQ, config, interval=0.0, speed_count=getattr(settings, "speeds", 0))


def controller_of(settings: ControllerSettings, game: GameParameters) -> Policy:
    assumed, nominal = _at_cost(game, settings.assumed_cost), solve_game(game).game
    if isinstance(settings, HedgeSettings):
        return LinearPolicy(fixed_rules(assumed)[settings.rule], game.dt, game.action_limit)
    if isinstance(settings, SwitchingSettings):
        costs = assumed.execution_cost * (game.regime_ratio or 1.0) ** np.array([-1, 1])
        cheap, dear = (reference_policy(_at_cost(game, float(cost))) for cost in costs)
        return Switching(
            cheap.replace(lockstep=False), dear.replace(lockstep=False), game.execution_cost
        )
    gains = solve_game(assumed).reference.gains
    if isinstance(settings, KalmanSettings):
        matrices = filter_matrices(nominal, sees_flow=settings.information == "partial")
        return Kalman(nominal, gains, matrices, (*SEEN[settings.information], "price_change"))
    return CertaintyEquivalent(nominal, gains)


def agent_of(config: Config) -> Agent:
    settings, game = config.agent, believed_game(config)
    agent: Agent
    if isinstance(settings, OnPolicySettings):
        kind = ActorCritic if getattr(settings, "baseline", True) else Judged
        blank = _blank(kind, config, form=settings.distribution, speed_count=settings.speeds)
        potential = potential_of(settings, config.training_game)
        agent = _LEARNERS[settings.name](settings, blank, potential)
    elif isinstance(settings, OffPolicySettings):
        potential_of(settings, config.training_game)
        agent = _LEARNERS[settings.name](settings, _q_learner(settings, config))
    elif isinstance(settings, OfflineSettings):
        agent = _LEARNERS[settings.name](settings, _offline_learner(settings, config))
    elif isinstance(settings, APGSettings):
        agent = APG(settings, _blank(Actor, config))
    elif isinstance(settings, SupervisedSettings):
        agent = Supervised(settings, _blank(Actor, config), reference_policy(game))
    elif isinstance(settings, RecalibrateSettings):
        agent = Recalibrate(settings, game, reference_policy(game), solve_while_tracing)
    else:
        agent = Controller(controller_of(settings, game))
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


def schedule_of(config: Config, hardware: Hardware, engine: EngineName = "sequential") -> Schedule:
    return Schedule(
        updates=config.updates,
        periods=min(config.training.validations, config.updates),
        validation_paths=config.evaluation.validation_paths,
        path_seed=config.evaluation.seed,
        block=hardware.path_block(config.game.steps),
        engine=Engine(engine, hardware.unroll(config)),
    )
