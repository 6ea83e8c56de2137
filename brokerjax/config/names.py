"""From `game.name` and `agent.name` to the classes that hold those sections."""

import pkgutil
from typing import Any

from brokerjax.agents.settings import model_based, off_policy, offline, on_policy
from brokerjax.agents.settings.common import AgentSettings
from brokerjax.broker import agents as brokers
from brokerjax.config.broker_keys import with_base_cost
from brokerjax.errors import InputError
from brokerjax.game.base import Game
from brokerjax.settings import Record
from brokerjax.user_code import resolve

# Imported only when chosen, since a game may import JAX.
GAMES = {
    "broker": "brokerjax.broker.game:Broker",
    "execution": "brokerjax.games.execution:Execution",
    "portfolio": "brokerjax.games.portfolio:Portfolio",
    "market_making": "brokerjax.games.market_making:MarketMaking",
    "option_hedging": "brokerjax.games.option_hedging:OptionHedging",
}
GYMNAX = "gymnax:"
DEFAULT_NAMES = {"game.name": "broker", "agent.name": "ppo"}
_AGENTS: tuple[type[AgentSettings], ...] = (
    on_policy.PPOSettings,
    on_policy.ReinforceSettings,
    on_policy.A2CSettings,
    on_policy.A3CSettings,
    on_policy.TRPOSettings,
    off_policy.DDPGSettings,
    off_policy.TD3Settings,
    off_policy.SACSettings,
    off_policy.DQNSettings,
    offline.BCSettings,
    offline.BCQSettings,
    offline.CQLSettings,
    offline.IQLSettings,
    offline.OfflineTD3Settings,
    brokers.HedgeSettings,
    model_based.APGSettings,
    model_based.SupervisedSettings,
    brokers.CertaintyEquivalentSettings,
    brokers.KalmanSettings,
    brokers.SwitchingSettings,
    brokers.RecalibrateSettings,
)
AGENTS = {section.model_fields["name"].default: section for section in _AGENTS}
# The keys that may name code of the user's which is needed to make sense of a config.
_CODE_KEYS = (
    "game.name",
    "agent.name",
    "agent.network.actor",
    "agent.network.critic",
    "agent.optimiser",
)


def code_named(keys: Record, with_pieces: bool = True) -> tuple[str, ...]:
    """Every MODULE:NAME of the user's in a flat config. Pieces are needed only to simulate."""
    pieces = keys.get("game.pieces") if keys.get("game.name", "broker") == "broker" else None
    names = [*map(keys.get, _CODE_KEYS), *(pieces or () if with_pieces else ())]
    texts = (name for name in dict.fromkeys(map(str, names)) if ":" in name)
    return tuple(
        name for name in texts if name != keys.get("game.name") or not _is_registered(name)
    )


def game_code(game: Game) -> tuple[str, ...]:
    """The user's part in a game."""
    return code_named({"game.name": game.name, "game.pieces": getattr(game, "pieces", ())})


def _is_registered(name: str) -> bool:
    return name.startswith(GYMNAX)


def game_class(name: object) -> type[Game]:
    if not isinstance(name, str) or not (name in GAMES or ":" in name):
        raise InputError(
            f"game.name={name!r} should be one of: {', '.join(GAMES)}; or {GYMNAX}ID; or your own "
            "MODULE:NAME."
        )
    if name in GAMES:
        return pkgutil.resolve_name(GAMES[name])
    found: Any = name.removeprefix(GYMNAX) if _is_registered(name) else resolve(name)
    if isinstance(found, type) and issubclass(found, Game):
        return found
    if not (_is_registered(name) or hasattr(found, "step_env")):
        raise InputError(
            f"{name} is neither a subclass of brokerjax.Game nor a gymnax environment."
        )
    from brokerjax.games.gymnax import game_of

    return game_of(found)


def agent_class(name: object) -> type[AgentSettings]:
    if not isinstance(name, str) or not (name in AGENTS or ":" in name):
        raise InputError(
            f"agent.name={name!r} should be one of: {', '.join(AGENTS)}; or your own MODULE:NAME."
        )
    found = AGENTS.get(name) or resolve(name)
    if not (isinstance(found, type) and issubclass(found, AgentSettings)):
        raise InputError(f"{name} should be a subclass of brokerjax.AgentSettings.")
    for method in ("build", "transitions_per_update"):
        if getattr(found, method) is getattr(AgentSettings, method):
            raise InputError(f"{name} has no {method} method.")
    return with_base_cost(found)
