"""The options that every environment takes."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from brokerjax.config.building import build_config
from brokerjax.config.sources import Source, flatten
from brokerjax.config.validation import validate
from brokerjax.game.actions import Bounds, bounds_of
from brokerjax.game.base import RewardForm
from brokerjax.game.dynamics import Dynamics
from brokerjax.pytrees import as_float32
from brokerjax.rollout.stepping import Stepper
from brokerjax.runs.fingerprints import notice_edits
from brokerjax.runs.games import prepared
from brokerjax.settings import Record, Settings
from brokerjax.store.configs import read_keys
from brokerjax.training.prepared import PreparedGame


class _Options(Settings):
    information: str
    reward: RewardForm


class Setup(NamedTuple):
    dynamics: Dynamics
    names: tuple[str, ...]
    reward: RewardForm
    shocks: int
    bounds: Bounds
    stepper: Stepper


def set_up(
    config: Source | None = None,
    information: str = "full",
    reward: str = "terminal",
    game: Record | None = None,
    **keys: object,
) -> Setup:
    """Keys of the `game` section may come from a config, in `game`, or one by one."""
    options = validate(_Options, {"information": information, "reward": reward})
    source = {} if config is None else read_keys(config)
    chosen = {key: value for key, value in source.items() if key.startswith("game.")}
    played = build_config(chosen | flatten({"game": (game or {}) | keys})).game
    notice_edits([played])
    return _ready(prepared(played), options)


@lru_cache(maxsize=32)
def _ready(ready: PreparedGame, options: _Options) -> Setup:
    game, open_end = ready.game, np.full(len(ready.game.action_names), np.inf)
    dynamics, names = as_float32(ready.dynamics), ready.seen_names(options.information)
    ready.check_reward(options.reward)
    bounds = as_float32(bounds_of(game, np) or Bounds(-open_end, open_end))
    stepper = Stepper(dynamics, names, options.reward)
    return Setup(dynamics, names, options.reward, dynamics.shocks, bounds, stepper)
