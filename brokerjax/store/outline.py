"""What a run notes of a user's game, so that its policies open without the game's code."""

from typing import Any

from pydantic import create_model

from brokerjax.config.building import build_config
from brokerjax.config.schema import Config
from brokerjax.config.sources import Flat
from brokerjax.game.base import Game
from brokerjax.settings import Record


def outline_of(game: Game) -> Record:
    return {
        "seen_names": [name for name in game.state_names if name not in game.hidden_names],
        "action_names": list(game.action_names),
        "actions_are_rates": game.actions_are_rates,
        "is_bounded": game.action_bounds is not None,
    }


def _stand_in(outline: Record, keys: list[str]) -> type[Game]:
    """A class that takes the game's stored `keys` and has its shapes, but cannot be played."""
    fields: Record = {key: (Any, None) for key in keys if key not in Game.model_fields}
    game = create_model("StandIn", __base__=Game, **fields)
    game.state_names, game.action_names = tuple(outline["seen_names"]), outline["action_names"]
    game.action_bounds = (-1.0, 1.0) if outline["is_bounded"] else None
    game.actions_are_rates = outline["actions_are_rates"]
    return game


def acting_config(keys: Flat, outline: Record | None) -> Config:
    """Enough of a stored config to rebuild its policy."""
    own = [key.removeprefix("game.") for key in keys if key.startswith("game.")]
    return build_config(keys, None if outline is None else _stand_in(outline, own))
