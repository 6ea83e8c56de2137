"""Saying why a seed diverged, or why a test's result means nothing."""

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.compute.programs import program
from brokerjax.config.names import game_code
from brokerjax.config.schema import Config
from brokerjax.errors import InputError
from brokerjax.game.base import Game
from brokerjax.game.dynamics import Dynamics
from brokerjax.pytrees import as_float32
from brokerjax.rollout.faults import Played, fault_in, record
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.randomness import Stream, game_shocks, stream_key
from brokerjax.runs.games import prepared
from brokerjax.runs.hardware import Hardware
from brokerjax.runs.judge import Judge
from brokerjax.runs.scoring import Scores, Trial, draw_as_played
from brokerjax.training.prepared import EXPLOSION

_STEPS_A_SEARCH, _SEARCHES = 1_000_000, 4
_WILDEST = 1.5  # times the usual shocks, so that a rare fault is met again soon


def explosion(game: Game, payoff: float) -> str:
    earned = f"{payoff:.3g}" if np.isfinite(payoff) else "beyond all bounds"
    return (
        f"Its closed loop exploded: its payoff is {earned}, where random actions gain or lose "
        f"about {-prepared(game).floor / EXPLOSION:.3g}. Lower agent.learning_rate or "
        "agent.exploration, or bound the game's actions."
    )


def _search(dynamics: Dynamics, policy: Policy, number: jax.Array) -> Played:
    game, (shock_key, noise_key) = dynamics.game, jax.random.split(stream_key(Stream.PILOT, number))
    paths = max(8, _STEPS_A_SEARCH // game.steps // -(-len(game.state_names) // 8))
    shocks = game_shocks(dynamics, shock_key, jnp.arange(paths)) * jnp.linspace(1, _WILDEST, paths)
    noise = jax.random.normal(noise_key, (game.steps, paths, len(game.action_names)))
    return record(dynamics, policy, shocks, noise)


def cause_of_divergence(config: Config, policy: Policy, last_payoff: float, updates: int) -> str:
    """`policy` is the last whose weights were finite. It is played again to see what it meets."""
    if -np.inf < last_payoff <= prepared(config.game).floor:
        return explosion(config.game, last_payoff)
    is_users = bool(game_code(config.game))
    for game in dict.fromkeys([config.training_game, config.game] if is_users else [config.game]):
        inputs = prepared(game).problem.dynamics, as_float32(policy)
        for number in np.arange(1, 1 + (_SEARCHES if is_users else 1), dtype=np.uint32):
            played = jax.device_get(program(_search, brief=True)(*inputs, number))
            if fault := fault_in(game, played):
                return f"{fault}. Check its formulas."
            with np.errstate(all="ignore"):
                if not (payoff := played.payoffs.mean()) > prepared(game).floor:
                    return explosion(game, payoff)
    return (
        f"Its weights or losses stopped being finite after {updates} updates. "
        "Try a lower agent.learning_rate."
    )


def refuse_game_fault(
    judge: Judge, config: Config, hardware: Hardware, policy: Policy, scores: Scores
) -> None:
    """Raise if the game itself spoilt the first test path whose `scores` are not finite."""
    is_spoilt = ~np.isfinite(scores["payoff"] + scores.get("pnl", 0))
    if is_spoilt.any():
        trial = Trial.of(Stream.TEST, judge, config, hardware)
        first, dynamics = np.int32(is_spoilt.argmax()), judge.problem.dynamics
        with hardware.in_use():
            shocks, _ = program(draw_as_played, trial._replace(block=1))(
                first, dynamics, judge.tail
            )
            played = program(record, brief=True)(dynamics, as_float32(policy), shocks)
        if fault := fault_in(config.game, played):
            raise InputError(f"On test path {first}, {fault}. Check its formulas.")
