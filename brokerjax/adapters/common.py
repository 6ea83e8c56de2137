"""The options that every environment takes."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from brokerjax.config.loading import Source, build_config, flatten, read_source, validate
from brokerjax.exact.solution import training_values
from brokerjax.games.actions import Bounds, bounds_of
from brokerjax.games.base import Game, RewardForm
from brokerjax.games.dynamics import Dynamics
from brokerjax.networks.settings import Information
from brokerjax.pytrees import as_float32
from brokerjax.settings import Settings


class _Options(Settings):
    information: Information
    reward: RewardForm


class Setup(NamedTuple):
    dynamics: Dynamics
    names: tuple[str, ...]
    reward: RewardForm
    shocks: int
    bounds: Bounds


def set_up(
    config: Source | None = None,
    information: str = "full",
    reward: str = "terminal",
    game: dict[str, Any] | None = None,
    **keys: Any,
) -> Setup:
    """Keys of the `game` section may come from a config, in `game`, or one by one."""
    options = validate(_Options, {"information": information, "reward": reward})
    source = {} if config is None else read_source(config)
    chosen = {key: value for key, value in source.items() if key.startswith("game.")}
    return _ready(build_config(chosen | flatten({"game": (game or {}) | keys})).game, options)


@lru_cache(maxsize=32)
def _ready(game: Game, options: _Options) -> Setup:
    dynamics, open_end = as_float32(game.dynamics()), np.full(len(game.action_names), np.inf)
    if options.reward not in ("terminal", "running"):
        training_values(game, options.reward)  # refuses a reward that has no optimum
    bounds = as_float32(bounds_of(game, np) or Bounds(-open_end, open_end))
    return Setup(
        dynamics, game.seen_names(options.information), options.reward, game.shocks, bounds
    )
