"""`ingest`: from a desk's fills and quotes to a log. docs/logs.md explains the choices."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from brokerjax.config.validation import suggestion
from brokerjax.errors import InputError
from brokerjax.logs.binning import Grid, binned
from brokerjax.logs.cells import DAY, SECOND
from brokerjax.logs.events import (
    FILL_COLUMNS,
    QUOTE_COLUMNS,
    Fills,
    Reading,
    read_fills,
    read_quotes,
)
from brokerjax.logs.markouts import mark_outs
from brokerjax.logs.prices import listed
from brokerjax.logs.schema import FILLS
from brokerjax.runs.progress import counter
from brokerjax.settings import Record
from brokerjax.store.logs import write_log
from brokerjax.store.migrations import FORMAT_VERSION

_UNITS = {
    "ms": SECOND // 1000,
    "s": SECOND,
    "m": 60 * SECOND,
    "min": 60 * SECOND,
    "h": 3600 * SECOND,
}
_MARK_OUT_STEPS = 5
_FARTHEST_PRICE = 0.1  # from the midprice, as a share of it


def _duration(option: str, text: str) -> int:
    found = re.fullmatch(rf"(\d+\.?\d*) ?({'|'.join(_UNITS)})", str(text).strip())
    if not (found and 0 < (length := round(float(found[1]) * _UNITS[found[2]])) <= DAY):
        raise InputError(
            f"{option} {text} should be a time of up to a day, such as 500ms, 60s or 5m."
        )
    return length


def _hours(text: str) -> tuple[int, int]:
    if found := re.fullmatch(r"(\d\d?):([0-5]\d) ?- ?(\d\d?):([0-5]\d)", text.strip()):
        first, close = (60 * SECOND * (60 * int(found[i]) + int(found[i + 1])) for i in (1, 3))
        if first < close <= DAY:
            return first, close
    raise InputError(f"--hours {text} should be two times within one day, such as 09:30-16:00.")


def _check_reading(zone: str, columns: Mapping[str, str]) -> None:
    try:
        ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"--timezone {zone} should be a name such as America/New_York.") from None
    if unknown := columns.keys() - (known := {*FILL_COLUMNS, *QUOTE_COLUMNS}):
        raise InputError(f"--column renames {min(unknown)}, not one of {', '.join(sorted(known))}.")


def _classify(clients: list[Record], named: Sequence[str] | None) -> tuple[list[str], list[str]]:
    """Gives each client a verdict. Returns the informed ones, and any warnings."""
    for client in clients:
        low, high = client["ci95"]
        client["verdict"] = "informed" if low > 0 else "uninformed" if high <= 0 else "cannot tell"
    if named is not None:
        return sorted(set(named)), []
    unsure = sum(client["verdict"] == "cannot tell" for client in clients)
    warning = (
        f"The data cannot tell whether {unsure} of {len(clients)} clients are informed, so they "
        "count as uninformed. Name any that are with --informed, or try another --markout."
    )
    return [c["client"] for c in clients if c["verdict"] == "informed"], [warning] * bool(unsure)


def _tally(bought: np.ndarray) -> Record:
    return {
        "fills": len(bought),
        "bought": bought[bought > 0].sum(),
        "sold": abs(bought[bought < 0].sum()),
    }


def ingest(
    fills_file: Path,
    quotes_file: Path,
    out: Path,
    *,
    step: str,
    markets: Sequence[str],
    informed: Sequence[str] | None,
    hours: str | None,
    zone: str,
    columns: Mapping[str, str],
    markout: str | None,
) -> Record:
    length, session = _duration("--step", step), None if hours is None else _hours(hours)
    delay = _MARK_OUT_STEPS * length if markout is None else _duration("--markout", markout)
    _check_reading(zone, columns)
    if both := set(markets) & set(informed or ()):
        raise InputError(f"{min(both)} is both a --market and --informed.")
    with counter("Reading rows") as count:
        fills, names = read_fills(fills_file, reading := Reading(zone, columns, count))
        for name in {*markets, *(informed or ())} - set(names):
            raise InputError(f"No fill has the counterparty {name!r}.{suggestion(name, names)}")
        quotes, unsound_quotes = read_quotes(quotes_file, reading)

    grid, latest = Grid.over(quotes, length, session), quotes.latest(fills.times)
    is_inside = grid.rows_of(fills.times) >= 0
    is_quoted = (latest >= 0) & (quotes.times[latest] // DAY == fills.times // DAY)
    left_out = {
        "outside_hours": _tally(fills.bought[~is_inside]),
        "before_first_quote": _tally(fills.bought[is_inside & ~is_quoted]),
    }
    if not (is_kept := is_inside & is_quoted).any():
        raise InputError("No fill falls among the quotes. Check --hours, --timezone and the dates.")
    fills, midprices = Fills(*(part[is_kept] for part in fills)), quotes.midprices[latest[is_kept]]
    premiums = fills.prices - midprices
    is_bad = ~(np.abs(premiums) <= _FARTHEST_PRICE * midprices)
    premiums[is_bad] = np.nan

    places = {name: place for place, name in enumerate(names) if name not in markets}
    clients = mark_outs(fills, quotes, delay, places)
    informed, warnings = _classify(clients, informed)
    if is_bad.any():
        warnings.append(
            f"price is missing or over {_FARTHEST_PRICE:.0%} from the midprice in "
            f"{listed(fills.rows[is_bad])} of {fills_file}. Only their quantities are used."
        )
    kinds = np.select([np.isin(names, markets), np.isin(names, informed)], [0, 1], 2)[fills.parties]
    write_log(out, [binned(grid, quotes, fills, premiums, kinds)])
    return {
        "format_version": FORMAT_VERSION,
        "path": str(out),
        "episodes": len(grid.opens),
        "rows": grid.lengths.sum(),
        "informed": informed,
        "markout_seconds": delay / SECOND,
        "clients": clients,
        "kept": {speed: _tally(fills.bought[kinds == kind]) for kind, speed in enumerate(FILLS)},
        "left_out": left_out,
        "unsound_quotes": unsound_quotes,
        "warnings": warnings,
    }
