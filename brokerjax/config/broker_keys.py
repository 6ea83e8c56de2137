"""Where a config meets the broker's game, which adds keys to agents and networks."""

from functools import cache
from typing import Any

from pydantic import create_model

from brokerjax.agents.settings.common import AgentSettings
from brokerjax.agents.settings.on_policy import OnPolicySettings
from brokerjax.broker.game import Broker
from brokerjax.broker.settings import BaseCost, Inputs
from brokerjax.config.validation import validate
from brokerjax.game.base import Game

INPUT_KEYS = tuple(Inputs.model_fields)


@cache
def with_base_cost(kind: type[AgentSettings]) -> type[AgentSettings]:
    if not issubclass(kind, OnPolicySettings):
        return kind
    bases: tuple[Any, ...] = (BaseCost, kind)
    return create_model(kind.__name__, __base__=bases, __module__=kind.__module__)


def usual_budget(game: Game) -> int | None:
    """The published study's transitions, so that a default run compares with it."""
    return 4_000_000 if isinstance(game, Broker) else None


def with_inputs(agent: AgentSettings, game: Game) -> AgentSettings:
    """Each network's `Inputs` are checked. Other games keep only those that they must refuse."""
    networks = {}
    for name, network in agent.networks.items():
        given = {"urgency": agent.wants_hint} | network.encoder_keys
        inputs = validate(Inputs, given, "agent", name)
        own = {key: getattr(network, key) for key in type(network).model_fields}
        kept = inputs.model_dump(exclude_defaults=not isinstance(game, Broker))
        networks[name] = type(network)(**own, **kept)
    return agent.model_copy(update=networks)


def _inputs(agent: AgentSettings) -> list[Inputs]:
    return [Inputs.model_validate(network.encoder_keys) for network in agent.networks.values()]


def gives_hint(agent: AgentSettings) -> bool:
    """Whether a known rule is among its networks' inputs."""
    return any(inputs.urgency for inputs in _inputs(agent))


def check(agent: AgentSettings, game: Game) -> None:
    if agent.uses_log and not isinstance(game, Broker):
        raise ValueError(f"agent.name={agent.name} needs game.name=broker.")
    for inputs in _inputs(agent):
        inputs.check(agent)
