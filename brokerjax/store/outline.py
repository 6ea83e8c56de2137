"""What a run notes of a user's game, so that its policies open without the game's code."""

from typing import Any, ClassVar

from pydantic import create_model

from brokerjax.config.loading import Flat, build_config
from brokerjax.config.schema import Config
from brokerjax.games.base import Game


def outline_of(game: Game) -> dict[str, Any]:
    return {
        "seen_names": [name for name in game.state_names if name not in game.hidden_names],
        "action_names": list(game.action_names),
        "is_bounded": game.action_bounds is not None,
    }


class _StandIn(Game):
    """Has the shapes that a policy takes from its game. The saved arrays supply every number."""

    action_scale: ClassVar = 1.0

    def own_encoder(self, network: Any) -> Any:
        import numpy as np

        from brokerjax.networks.encoder import ScaledState, Units

        ones, units = (
            np.ones(len(self.state_names)),
            Units(1, np.ones(len(self.action_names)), 1, 1),
        )
        return ScaledState(ones, ones, ones, units, self.state_names, network.splines)


def _stand_in(outline: dict[str, Any], keys: list[str]) -> type[Game]:
    """A class that takes the game's stored `keys`, and cannot be played."""
    fields: dict[str, Any] = {key: (Any, None) for key in keys if key not in Game.model_fields}
    game = create_model("StandIn", __base__=_StandIn, **fields)
    game.state_names, game.action_names = tuple(outline["seen_names"]), outline["action_names"]
    game.action_bounds = (-1.0, 1.0) if outline["is_bounded"] else None
    return game


def acting_config(keys: Flat, outline: dict[str, Any] | None) -> Config:
    """Enough of a stored config to rebuild its policy."""
    own = [key.removeprefix("game.") for key in keys if key.startswith("game.")]
    return build_config(keys, None if outline is None else _stand_in(outline, own))
