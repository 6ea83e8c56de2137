"""`collect`: writing the log that a controller or a saved policy would leave."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from brokerjax.agents.settings.model_based import ControllerSettings
from brokerjax.broker.game import Broker
from brokerjax.broker.recording import recorded_tables
from brokerjax.config.schema import Config
from brokerjax.config.sources import Override, Source, preset_files, read_overrides
from brokerjax.errors import InputError
from brokerjax.logs.schema import MAX_ROWS
from brokerjax.rollout.policy import Policy
from brokerjax.runs.assembly import agent_of
from brokerjax.runs.games import prepared
from brokerjax.runs.hardware import announced_hardware
from brokerjax.runs.judging import judging_config
from brokerjax.runs.saved import in_market, saved_policy
from brokerjax.settings import Record
from brokerjax.store.configs import load_config
from brokerjax.store.folder import RunFolder
from brokerjax.store.logs import write_log


def logger_of(source: Source, overrides: Iterable[Override]) -> tuple[Config, Policy]:
    """The market to log, and who trades in it."""
    if not isinstance(source, Mapping) and source not in preset_files() and Path(source).is_dir():
        folder = RunFolder(Path(source))
        config = judging_config(folder, read_overrides(overrides), ("game.", "collect.", "device"))
        return config, in_market(
            saved_policy(folder, config.collect.run), folder.config(), config.game
        )
    config = load_config(source, overrides)
    if not isinstance(config.agent, ControllerSettings):
        raise InputError(
            f"{config.agent.name} has no policy until it is trained. Give its run folder, or a "
            "config whose agent.name is a controller, such as hedge."
        )
    return config, agent_of(config).policy(None)


def collect(config: Config, policy: Policy, out: Path) -> Record:
    if not isinstance(game := config.game, Broker):
        raise InputError("Only the broker's game has a log format.")
    episodes, steps = config.collect.episodes, config.game.steps
    if episodes * steps > MAX_ROWS:
        raise InputError(f"A log may have {MAX_ROWS:,} rows. Lower collect.episodes.")
    hardware = announced_hardware(config)
    with hardware.in_use():
        block = hardware.path_block(prepared(game).dynamics)
        write_log(out, recorded_tables(game, policy, config.collect, block))
    return {"path": str(out), "episodes": episodes, "rows": episodes * steps}
