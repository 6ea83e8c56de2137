"""The columns of a log, and the config sections about logs. docs/logs.md explains them."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from brokerjax.errors import InputError
from brokerjax.settings import Count, NonNegative, Seed, Settings, Whole

# The speed of each trade, and the price at which it fills.
FILLS = {
    "hedge_speed": "hedge_fill_price",
    "informed_flow": "informed_fill_price",
    "uninformed_flow": "uninformed_fill_price",
}

REQUIRED = ("episode", "time", "midprice", "inventory", *FILLS, *FILLS.values())
OPTIONAL = ("signal", "reward")
MAX_ROWS = 200_000_000


class DataSettings(Settings):
    path: Annotated[str, Field(min_length=1)] | None = None


class CollectSettings(Settings):
    episodes: Count = 100
    noise: NonNegative = 0.0
    signal: bool = True
    reward: bool = True
    seed: Seed = 0
    run: Annotated[Whole, Field(ge=0)] = 0


def is_parquet(path: Path) -> bool:
    if path.suffix.lower() not in (".parquet", ".csv"):
        raise InputError(f"{path} should end in .parquet or .csv, which says what kind it is.")
    return path.suffix.lower() == ".parquet"
