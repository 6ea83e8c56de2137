"""What `ingest` and `calibrate` found, as tables."""

from brokerjax.reporting.numbers import estimate, number
from brokerjax.reporting.tables import Table
from brokerjax.settings import Record


def ingestion_tables(found: Record) -> list[Table]:
    largest = sorted(found["clients"], key=lambda client: -client["volume"])[:20]
    clients = [
        [c["client"], number(c["volume"]), estimate(c["mark_out"], c["ci95"]), c["verdict"]]
        for c in largest
    ]
    parts = found["kept"] | {f"left out: {why}": own for why, own in found["left_out"].items()}
    fills = [[name.replace("_", " "), *map(number, own.values())] for name, own in parts.items()]
    return [
        Table(
            f"The largest clients' mark-outs after {found['markout_seconds']:g} s",
            ["client", "volume", "mark-out", "verdict"],
            clients,
            f"Counted as informed: {', '.join(found['informed']) or 'nobody'}.",
        ),
        Table(
            f"The desk's fills, in {found['episodes']:,} days",
            ["", "fills", "bought", "sold"],
            fills,
            f"{found['unsound_quotes']:,} crossed or one-sided quotes are left out.",
        ),
    ]


def calibration_tables(calibration: Record) -> list[Table]:
    estimates = [
        [f"game.{key}", number(found["value"]), number(found["standard_error"]), found["source"]]
        for key, found in calibration["estimates"].items()
    ]
    others = [
        [f"game.{key}", number(calibration["game"][key]), reason]
        for key, reason in calibration["not_estimated"].items()
    ]
    title = f"Estimates from {calibration['episodes']:,} episodes"
    return [
        Table(title, ["key", "estimate", "standard error", "from"], estimates),
        Table("Not estimated", ["key", "value used", "why"], others, "Supply any as key=value."),
    ]
