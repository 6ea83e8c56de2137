"""Finding where a game turned ordinary numbers into NaN or infinity."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.game.base import Game
from brokerjax.game.dynamics import Dynamics
from brokerjax.rollout.episodes import play
from brokerjax.rollout.policy import Policy
from brokerjax.settings import PyTree

_ORDINARY = 1e9  # beyond this, an overflow is the player's doing


class Played(NamedTuple):
    """Paths are on the last axis."""

    x: PyTree  # [steps + 1, variables]
    actions: PyTree  # [steps, actions]
    rewards: PyTree  # these two are [steps]
    profits: PyTree
    final_reward: PyTree

    @property
    def payoffs(self) -> PyTree:
        return self.rewards.sum(0) + self.final_reward


def record(dynamics: Dynamics, policy: Policy, shocks: jax.Array, noise: PyTree = None) -> Played:
    episodes = play(dynamics, policy, shocks, noise)
    x = jnp.concatenate([episodes.states.x, episodes.final_state.x[None]])
    action, reward, final, profit, *_ = episodes.outcomes
    profit = jnp.zeros_like(reward) if profit is None else profit
    return Played(x, action.mT, reward, profit, final[-1])


def fault_in(game: Game, played: Played) -> str | None:
    """The first one, naming the method and what it was given."""
    x, actions, rewards, profits, final = map(np.asarray, played)
    if not np.isfinite(x[0]).all():
        return f"{game.name}.start returns NaN or an infinite value"

    def listed(names: tuple[str, ...], values: np.ndarray) -> str:
        pairs = [f"{name}={value:.4g}" for name, value in zip(names, values, strict=True)]
        return ", ".join(pairs[:8] + ["…"] * (len(pairs) > 8))

    is_ordinary = (np.abs(x) < _ORDINARY).all(1)
    results = np.hstack([x[1:], rewards[:, None], profits[:, None]])
    is_fault = (
        is_ordinary[:-1] & (np.abs(actions) < _ORDINARY).all(1) & ~np.isfinite(results).all(1)
    )
    if is_fault.any():
        number, path = np.argwhere(is_fault)[0]
        names = np.array([*game.state_names, "the reward", "the profit"])
        spoilt = names[~np.isfinite(results[number, :, path])]
        method = "profit" if spoilt[0] == "the profit" else "step"
        return (
            f"{game.name}.{method} makes {spoilt[0]} NaN or infinite at step {number}, given "
            f"{listed(game.state_names, x[number, :, path])} and "
            f"{listed(game.action_names, actions[number, :, path])}"
        )
    if (is_fault := is_ordinary[-1] & ~np.isfinite(final)).any():
        state = listed(game.state_names, x[-1, :, is_fault.argmax()])
        return f"{game.name}.final_reward returns NaN or an infinite value, given {state}"
    return None
