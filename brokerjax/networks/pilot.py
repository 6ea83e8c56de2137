"""A pilot run: random actions in a game, to measure its scales and to see that it stays finite.

It uses nothing that a learner could not observe.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.errors import InputError
from brokerjax.games.base import Game
from brokerjax.games.dynamics import Dynamics
from brokerjax.networks.encoder import Encoder, ScaledState, Units
from brokerjax.networks.settings import NetworkSettings
from brokerjax.platforms import on_host
from brokerjax.programs import Program
from brokerjax.pytrees import as_float32
from brokerjax.rollout.episodes import play
from brokerjax.rollout.policy import Scripted
from brokerjax.rollout.randomness import Stream, game_shocks, stream_key

_PAIRS = 32
_SPELLS = 8  # each action is held for one such share of the horizon
_NEARLY_CONSTANT = 10  # times its spread, a mean would drown a variable such as a price


class Measured(NamedTuple):
    centres: np.ndarray
    scales: np.ndarray
    is_exogenous: np.ndarray
    units: Units


def action_scales(game: Game) -> np.ndarray:
    return np.broadcast_to(np.asarray(game.action_scale, float), (len(game.action_names),))


def _play(dynamics: Dynamics, typical: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    game, (shock_key, action_key) = dynamics.game, jax.random.split(stream_key(Stream.PILOT, 0))
    shocks = jnp.tile(game_shocks(game, shock_key, jnp.arange(_PAIRS)), 2)
    actions = typical * jax.random.normal(action_key, (_SPELLS, 2 * _PAIRS, len(typical)))
    played = play(
        dynamics, Scripted(), shocks, actions[np.arange(game.steps) * _SPELLS // game.steps]
    )
    x = jnp.concatenate([played.states.x, played.final_state.x[None]])
    return x, played.outcomes.reward, played.outcomes.final_reward[-1]


_pilot = Program(_play, "pilot", tuning="some")


def _refuse_non_finite(game: Game, x: np.ndarray, rewards: np.ndarray, final: np.ndarray) -> None:
    bad_states, bad_rewards = ~np.isfinite(x).all(-1), ~np.isfinite(rewards).all(-1)
    if bad_states[0].any():
        raise InputError(f"{game.name}.start returns NaN or an infinite value.")
    if (bad := bad_states[1:].any(1) | bad_rewards).any():
        names = np.array(game.state_names)[bad_states[bad.argmax() + 1]]
        raise InputError(
            f"{game.name}.step makes {' and '.join(names) or 'the reward'} NaN or infinite at step "
            f"{bad.argmax()}, under random actions of the size of action_scale. Check its "
            "formulas, or set action_bounds."
        )
    if not np.isfinite(final).all():
        raise InputError(f"{game.name}.final_reward returns NaN or an infinite value.")


def _rms(values: np.ndarray, axis: Any = None) -> Any:
    return np.sqrt(np.mean(values**2, axis))


@lru_cache(maxsize=32)
def measure(game: Game) -> Measured:
    """Of the variables that are not hidden."""
    typical = action_scales(game)
    with jax.enable_x64(False), on_host():
        played = _pilot(*as_float32((game.dynamics(), typical)))
    x, rewards, final = (np.asarray(part, float) for part in played)
    _refuse_non_finite(game, x, rewards, final)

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
    # A final penalty on random actions dwarfs all that a good policy can gain, so it comes last.
    money = _rms(gaps(rewards.sum(0))) or _rms(gaps(final)) or 1.0
    reach = np.linalg.norm(moved) * _SPELLS**0.5 or 1.0
    return Measured(
        centres[seen], scales[seen], moved == 0, Units(game.horizon, typical, money, reach)
    )


def encoder_for(game: Game, settings: NetworkSettings) -> Encoder:
    """Raises `InputError` if the game does not stay finite."""
    own: Encoder | None = game.own_encoder(settings)
    if own is not None:
        return own
    names = tuple(name for name in game.state_names if name not in game.hidden_names)
    found = measure(game)
    if not settings.scale_inputs:
        found = found._replace(centres=0 * found.centres, scales=np.ones_like(found.scales))
    return ScaledState(*found, names, settings.splines)
