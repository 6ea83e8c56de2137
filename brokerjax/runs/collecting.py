"""`collect`: writing the log that a controller or a saved policy would leave."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from brokerjax.agents.settings.model_based import ControllerSettings
from brokerjax.errors import InputError
from brokerjax.game.dynamics import Game
from brokerjax.logs.schema import COSTS, FILLS, MAX_ROWS, is_parquet
from brokerjax.pytrees import as_float32
from brokerjax.rollout.episodes import play
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.randomness import Stream, draw_shocks, market_shocks, stream_key
from brokerjax.runs.assembly import agent_of, market_of
from brokerjax.runs.config import Config
from brokerjax.runs.files import FORMAT_VERSION, appearing_whole
from brokerjax.runs.folder import Record, RunFolder
from brokerjax.runs.hardware import Hardware, announced_hardware
from brokerjax.runs.judging import judging_config
from brokerjax.runs.loading import Override, Source, load_config, preset_files, read_overrides
from brokerjax.runs.saved import in_market, saved_policy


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


@jax.jit
def _record(game: Game, policy: Policy, key: jax.Array, numbers: jax.Array, spread: float) -> Any:
    (market_key, noise_key), steps = jax.random.split(key), game.parameters.steps

    def noisily(carry: Any, observation: jax.Array, noise: jax.Array) -> tuple[Any, jax.Array]:
        carry, action = policy.act(carry, observation)
        return carry, action + spread * noise

    noise = draw_shocks(noise_key, numbers, steps, 1)[:, 0]
    episodes = play(
        game, policy, market_shocks(game.parameters, market_key, numbers), noisily, noise
    )
    return {
        "midprice": episodes.states.price_change,
        "inventory": episodes.x[0],
        "hedge_speed": episodes.outcomes.action,
        "informed_flow": episodes.outcomes.informed_flow,
        "uninformed_flow": episodes.x[4],
        "surcharge": episodes.outcomes.surcharge,
        "signal": episodes.x[3],
        "reward": episodes.rewards("terminal", game.parameters),
    }


def _tables(config: Config, policy: Policy, hardware: Hardware) -> Iterator[pa.Table]:
    p, s, game = config.game, config.collect, as_float32(market_of(config.game).game)
    block = min(hardware.path_block(p.steps), s.episodes)
    for first in range(0, s.episodes, block):
        with hardware.in_use():
            key, numbers = stream_key(Stream.LOG, s.seed), first + jnp.arange(block)
            recorded = jax.device_get(_record(game, policy, key, numbers, s.noise))
        count = min(block, s.episodes - first)
        columns: dict[str, Any] = {
            "episode": np.repeat(first + np.arange(count), p.steps),
            "time": np.tile(np.arange(p.steps) * p.horizon / p.steps, count),
            **{name: np.float64(values.T[:count].ravel()) for name, values in recorded.items()},
        }
        # In float64, because float32 prices would blur small moves and premiums.
        columns["midprice"] += p.initial_price
        for speed, price in FILLS.items():
            columns[price] = columns["midprice"] + getattr(p, COSTS[speed]) * columns[speed]
        columns["hedge_fill_price"] += columns.pop("surcharge")
        left_out = [name for name in ("signal", "reward") if not getattr(s, name)]
        metadata = {"format_version": str(FORMAT_VERSION)}
        yield pa.table(columns, metadata=metadata).drop_columns(left_out)


def collect(config: Config, policy: Policy, out: Path) -> Record:
    episodes, steps = config.collect.episodes, config.game.steps
    if episodes * steps > MAX_ROWS:
        raise InputError(f"A log may have {MAX_ROWS:,} rows. Lower collect.episodes.")
    tables = _tables(config, policy, announced_hardware(config))
    first = next(tables)
    kind = pyarrow.parquet.ParquetWriter if is_parquet(out) else pyarrow.csv.CSVWriter
    with appearing_whole(out) as stream, kind(stream, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
    return {"path": str(out), "episodes": episodes, "rows": episodes * steps}
