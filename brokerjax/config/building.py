"""From flat keys to a checked config, and back."""

from collections.abc import Mapping

from pydantic import BaseModel

from brokerjax.config import broker_keys
from brokerjax.config.names import DEFAULT_NAMES, agent_class, code_named, game_class
from brokerjax.config.schema import INCIDENTAL_KEYS, Config
from brokerjax.config.sources import Flat, flatten, nest
from brokerjax.config.suited import suited_keys
from brokerjax.config.validation import Model, suggestion, validate
from brokerjax.errors import InputError
from brokerjax.game.base import Game
from brokerjax.networks.settings import NetworkSettings

JUDGING_KEYS = ("game.", "evaluation.paths", "evaluation.seed", "evaluation.answer", "device")


def flat_keys(config: Config) -> Flat:
    return flatten(config.model_dump(mode="json"))


def _keys_of(schema: type[BaseModel], prefix: str = "") -> list[str]:
    keys = [prefix + key for key in broker_keys.INPUT_KEYS if issubclass(schema, NetworkSettings)]
    for name, field in schema.model_fields.items():
        kind = field.annotation
        is_section = isinstance(kind, type) and issubclass(kind, BaseModel)
        keys += _keys_of(kind, f"{prefix}{name}.") if is_section else [prefix + name]  # type: ignore[arg-type]
    return keys


def _section(schema: type[Model], content: Mapping[str, object], name: str) -> Model:
    section = validate(schema, content, name)
    try:
        hash(section)
    except TypeError:
        raise InputError(f"{name} keys may hold numbers, text and lists of those.") from None
    return section


def build_config(flat: Flat, game: type[Game] | None = None, start: Flat | None = None) -> Config:
    """Check `flat` and fill in the defaults. Imports any game or agent that it names.

    `start` has the keys of the run that `training.start_from` names.
    """
    flat = DEFAULT_NAMES | flat
    game, agent = game or game_class(flat["game.name"]), agent_class(flat["agent.name"])
    known, given = [*_keys_of(game, "game."), *_keys_of(agent, "agent."), *_keys_of(Config)], {}
    for key, value in flat.items():
        inside = [] if key in known else [name for name in known if name.startswith(f"{key}.")]
        if key in known:
            given[key] = value
        elif not inside:
            raise InputError(f"Unknown key {key}.{suggestion(key, known)}")
        elif value is not None:  # a section with nothing under it is harmless
            raise InputError(f"{key} is a section. Set a key inside it, such as {inside[0]}.")
    played = _section(game, nest(given)["game"], "game")

    def built(keys: Flat) -> Config:
        nested = nest(keys)
        player = broker_keys.with_inputs(_section(agent, nested["agent"], "agent"), played)
        return validate(Config, nested | {"game": played, "agent": player})

    plain = built(given)
    return built(given | suited) if (suited := suited_keys(plain, given, start or {})) else plain


def refuse_other_keys(overrides: Flat, allowed: tuple[str, ...]) -> None:
    for key in overrides:
        if not key.startswith(allowed):
            listed = ", ".join(f"{start}*" if start.endswith(".") else start for start in allowed)
            raise InputError(f"{key} has no effect here. These can be set: {listed}.")


def trainable(config: Config) -> Config:
    if config.training.steps:
        validate(type(config.game), dict(config.training_game), "with training.steps, game")
    try:
        broker_keys.check(config.agent, config.game)
        config.check_trainable()
    except ValueError as error:
        raise InputError(str(error)) from None
    return config


def code_of(config: Config) -> tuple[str, ...]:
    return code_named(flat_keys(config))


def identity(config: Config | Flat) -> Flat:
    """The keys that decide each seed's result."""
    keys = flat_keys(config) if isinstance(config, Config) else config
    return {key: value for key, value in keys.items() if key not in INCIDENTAL_KEYS}


def differences(there: Flat, here: Flat) -> list[str]:
    return [
        f"{key} ({there.get(key)} against {here.get(key)})"
        for key in there | here
        if there.get(key) != here.get(key)
    ]
