"""The options that every environment takes."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from brokerjax.exact.solution import solve_game, training_value
from brokerjax.game.dynamics import Game, shock_count
from brokerjax.game.observation import SEEN
from brokerjax.game.parameters import GameParameters, Information, RewardForm
from brokerjax.pytrees import as_float32
from brokerjax.runs.loading import Source, build_config, flatten, load_config, validate
from brokerjax.settings import Settings


class _Options(Settings):
    information: Information
    reward: RewardForm


class Setup(NamedTuple):
    game: Game
    names: tuple[str, ...]
    reward: RewardForm
    shocks: int
    limit: float


def set_up(
    config: Source | None = None,
    information: str = "full",
    reward: str = "terminal",
    game: dict[str, Any] | None = None,
    **keys: Any,
) -> Setup:
    """Keys of the `game` section may come from a config, in `game`, or one by one."""
    options = validate(_Options, {"information": information, "reward": reward})
    chosen = load_config(config).game.model_dump() | (game or {}) | keys
    parameters = build_config(flatten({"game": chosen})).game
    return _solved(parameters, options)


@lru_cache(maxsize=32)
def _solved(parameters: GameParameters, options: _Options) -> Setup:
    solved = solve_game(parameters).game
    training_value(solved, options.reward)  # refuses a reward that has no optimum
    names, limit = SEEN[options.information], parameters.action_limit or np.inf
    return Setup(as_float32(solved), names, options.reward, shock_count(parameters), limit)
