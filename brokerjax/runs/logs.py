"""Loading the log that a config's agent learns from."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from brokerjax.broker.game import Broker
from brokerjax.broker.log import BrokerLog
from brokerjax.config.schema import Config
from brokerjax.errors import InputError
from brokerjax.runs.games import prepared
from brokerjax.runs.progress import announce
from brokerjax.settings import Record


class LoadedLog(NamedTuple):
    log: BrokerLog
    description: Record


@lru_cache(maxsize=1)
def _load(path: Path, changed_at: int, game: Broker) -> LoadedLog:
    from brokerjax.broker.log_loading import load  # slow imports that other runs are spared

    log, description, warnings = load(path, game)
    for warning in warnings:
        announce(f"Warning: {warning}")
    return LoadedLog(log, description)


def load_log(config: Config) -> LoadedLog | None:
    """None if the agent learns from no log."""
    if not config.agent.uses_log:
        return None
    if config.data.path is None:
        raise InputError(f"{config.agent.name} learns from a log. Set data.path to its file.")
    path = Path(config.data.path).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"data.path={config.data.path} is not a file.")
    loaded = _load(path, path.stat().st_mtime_ns, config.game)
    for network in config.agent.networks.values():
        loaded.log.refuse_unlogged(prepared(config.game).encoder(network).observation_names)
    return loaded
