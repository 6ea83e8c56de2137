"""A pilot run: random actions in a game, to measure its scales and to see that it stays finite.

It uses nothing that a learner could not observe.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.compute.devices import on_host
from brokerjax.compute.programs import program
from brokerjax.errors import InputError
from brokerjax.game.actions import action_scales
from brokerjax.game.base import Game
from brokerjax.game.dynamics import Dynamics
from brokerjax.networks.encoder import ScaledState, Units
from brokerjax.networks.settings import NetworkSettings
from brokerjax.pytrees import as_float32
from brokerjax.rollout.faults import Played, fault_in, record
from brokerjax.rollout.policy import Scripted
from brokerjax.rollout.randomness import Stream, game_shocks, stream_key

_PAIRS = 32
_SPELLS = 8  # each action is held for one such share of the horizon
_NEARLY_CONSTANT = 10  # a variable is centred if its mean is this many times its spread


class Measured(NamedTuple):
    centres: np.ndarray
    scales: np.ndarray
    is_exogenous: np.ndarray
    units: Units


def _play(dynamics: Dynamics, typical: jax.Array) -> Played:
    game, (shock_key, action_key) = dynamics.game, jax.random.split(stream_key(Stream.PILOT, 0))
    shocks = jnp.tile(game_shocks(dynamics, shock_key, jnp.arange(_PAIRS)), 2)
    actions = typical * jax.random.normal(action_key, (_SPELLS, 2 * _PAIRS, len(typical)))
    spells = np.arange(game.steps) * _SPELLS // game.steps
    return record(dynamics, Scripted(), shocks, actions[spells])


def _rms(values: np.ndarray, axis: tuple[int, ...] | None = None) -> np.ndarray:
    return np.sqrt(np.mean(values**2, axis))


def pilot_run(dynamics: Dynamics) -> Played:
    """Raises `InputError` unless the game stays finite."""
    game, typical = dynamics.game, action_scales(dynamics.game)
    with jax.enable_x64(False), on_host():
        played = program(_play, brief=True)(*as_float32((dynamics, typical)))
    played = Played(*(np.asarray(part, float) for part in played))
    if not all(np.isfinite(part).all() for part in played):
        raise InputError(
            f"{fault_in(game, played) or f'The state of {game.name} overflows'}, under random "
            "actions of the size of action_scale. Check its formulas, or set action_bounds."
        )
    return played


def measure(game: Game, played: Played) -> Measured:
    """Of the variables that are not hidden."""
    (x, _, rewards, _, final), typical = played, action_scales(game)

    def gaps(values: np.ndarray) -> np.ndarray:
        return values[..., :_PAIRS] - values[..., _PAIRS:]

    means, spreads = x.mean((0, 2)), x.std((0, 2))
    centres = np.where(np.abs(means) > _NEARLY_CONSTANT * spreads, means, 0)
    scales = _rms(x - centres[:, None], (0, 2))
    scales = np.where(scales > 1e-6 * np.abs(centres), scales, np.where(centres, abs(centres), 1))
    if game.state_scales is not None:
        scales = np.broadcast_to(np.asarray(game.state_scales, float), scales.shape)
    seen = np.array([name not in game.hidden_names for name in game.state_names])
    moved = _rms(gaps(x), (0, 2))[seen] / scales[seen]
    # The final reward is a last resort: under random actions it dwarfs what a good policy gains.
    money = float(_rms(gaps(rewards.sum(0))) or _rms(gaps(final)) or 1.0)
    reach = float(np.linalg.norm(moved) * _SPELLS**0.5 or 1.0)
    return Measured(
        centres[seen], scales[seen], moved == 0, Units(game.horizon, typical, money, reach)
    )


def scaled_state(game: Game, settings: NetworkSettings, found: Measured | None) -> ScaledState:
    """With nothing `found` it has only the right shapes, for stored arrays to fill."""
    names = tuple(name for name in game.state_names if name not in game.hidden_names)
    ones = np.ones(len(names))
    found = found or Measured(ones, ones, ones, Units(1, np.ones(len(game.action_names)), 1, 1))
    if not settings.scale_inputs:
        found = found._replace(centres=0 * ones, scales=ones)
    return ScaledState(*found, names, settings.splines)
