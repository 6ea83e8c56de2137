"""A desk's fills and quotes as arrays in order of time."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from brokerjax.errors import InputError
from brokerjax.logs import cells
from brokerjax.logs.files import naming, read_batches

FILL_COLUMNS = ("timestamp", "side", "quantity", "price", "counterparty")
QUOTE_COLUMNS = ("timestamp", "bid", "ask")
_SIDES = {"buy": 1, "b": 1, "bought": 1, "sell": -1, "s": -1, "sold": -1}


class Reading(NamedTuple):
    zone: str
    renamed: Mapping[str, str]  # our name for a column -> the files'
    progress: Callable[[int], None]  # told of each batch of rows


class Quotes(NamedTuple):
    times: np.ndarray
    midprices: np.ndarray

    def latest(self, times: np.ndarray) -> np.ndarray:
        """The place of the last quote at or before each time, or −1."""
        return np.searchsorted(self.times, times, side="right") - 1


class Fills(NamedTuple):
    rows: np.ndarray
    times: np.ndarray
    bought: np.ndarray  # by the desk; negative for a sale
    prices: np.ndarray
    parties: np.ndarray  # places in the list of names


Convert = Callable[[np.ndarray, dict[str, pa.Array], cells.Numbers], dict[str, np.ndarray]]


def _read(
    path: Path, names: tuple[str, ...], reading: Reading, convert: Convert
) -> dict[str, np.ndarray]:
    own, as_numbers = {name: reading.renamed.get(name, name) for name in names}, cells.Numbers()
    parts: dict[str, list[np.ndarray]] = defaultdict(list)
    with naming(str(path)):
        for rows, batch in read_batches(path, list(own.values())):
            columns = {name: batch[theirs] for name, theirs in own.items()}
            times = cells.clock(own["timestamp"], columns["timestamp"], rows, reading.zone)
            for name, values in ({"times": times} | convert(rows, columns, as_numbers)).items():
                parts[name].append(np.array(values))  # a view would keep its whole batch alive
            reading.progress(len(rows))
        as_numbers.finish()
    order = np.argsort(np.concatenate(parts["times"]), stable=True)  # linear, if nearly in order
    return {name: np.concatenate(parts.pop(name))[order] for name in list(parts)}


def read_quotes(path: Path, reading: Reading) -> tuple[Quotes, int]:
    """The sound ones, and a count of those that are crossed or lack a side."""

    def convert(
        rows: np.ndarray, columns: dict[str, pa.Array], numbers: cells.Numbers
    ) -> dict[str, np.ndarray]:
        bid, ask = (
            numbers(name, columns[name], rows, may_be_blank=True) for name in ("bid", "ask")
        )
        return {"midprices": np.where((bid > 0) & (bid <= ask), (bid + ask) / 2, np.nan)}

    quotes = Quotes(**_read(path, QUOTE_COLUMNS, reading, convert))
    if not (is_sound := np.isfinite(quotes.midprices)).any():
        raise InputError(f"No quote in {path} has a positive bid and an ask no lower.")
    return Quotes(*(part[is_sound] for part in quotes)), int(np.sum(~is_sound))


def read_fills(path: Path, reading: Reading) -> tuple[Fills, list[str]]:
    """And the counterparties' names."""
    places: dict[str, int] = {}

    def convert(
        rows: np.ndarray, columns: dict[str, pa.Array], numbers: cells.Numbers
    ) -> dict[str, np.ndarray]:
        sides, parties = (
            cells.labels(name, columns[name], rows) for name in ("side", "counterparty")
        )
        signs = np.array([_SIDES.get(side.lower(), 0) for side in sides.dictionary.to_pylist()])
        if not (signs := signs[sides.indices.to_numpy()]).all():
            index = np.argmin(signs != 0)
            raise InputError(
                f"row {rows[index]} has side {sides[index].as_py()!r:.40}, not buy or sell"
            )
        if ((quantities := numbers("quantity", columns["quantity"], rows)) < 0).any():
            raise InputError(
                f"row {rows[np.argmax(quantities < 0)]} has a negative quantity as well as a side"
            )
        own = [places.setdefault(name, len(places)) for name in parties.dictionary.to_pylist()]
        return {
            "rows": rows.astype(np.int32),
            "bought": signs * quantities,
            "prices": numbers("price", columns["price"], rows, may_be_blank=True),
            "parties": np.array(own, np.int32)[parties.indices.to_numpy()],
        }

    return Fills(**_read(path, FILL_COLUMNS, reading, convert)), list(places)
