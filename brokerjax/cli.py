"""The command line. Results go to standard output and everything else to standard error."""

import atexit
import gc
import signal
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, NoReturn

import typer
import yaml

from brokerjax import api
from brokerjax.compute.process import configure_process
from brokerjax.config.building import trainable
from brokerjax.errors import InputError, RunFailed
from brokerjax.reporting import log_tables, sweep_tables, tables
from brokerjax.settings import Record
from brokerjax.store.configs import load_config
from brokerjax.store.files import to_json
from brokerjax.store.warnings import divergence_of, warnings_of

app = typer.Typer(
    help="Train and judge RL trading agents against the best possible answer.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

ConfigAndOverrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[CONFIG] [key=value ...]", help="A preset or YAML file, then changes."),
]
Overrides = Annotated[list[str] | None, typer.Argument(metavar="[key=value ...]")]
Folder = Annotated[Path, typer.Argument(metavar="DIR")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


_LONGEST_WORD = 24


def split_arguments(arguments: list[str] | None) -> tuple[str | None, list[str]]:
    if arguments and ("=" not in arguments[0] or arguments[0].endswith((".yaml", ".yml"))):
        return arguments[0], arguments[1:]
    return None, arguments or []


def _show(document: object, as_json: bool, shown: Iterable[tables.Table]) -> None:
    if as_json:
        sys.stdout.write(to_json(document))
        return
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    width = None if sys.stdout.isatty() else 200
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    for title, header, rows, note in shown:
        # A table too wide for the terminal runs over, rather than break its figures in pieces.
        words = (" ".join(cells).split() for cells in zip(header, *rows, strict=True))
        least = [min(max(map(len, own), default=0), _LONGEST_WORD) for own in words]
        columns = [
            Column(name, overflow="fold", min_width=n)
            for name, n in zip(header, least, strict=True)
        ]
        table = Table(*columns, title=title, title_justify="left", box=box.SIMPLE_HEAD)
        for row in rows:
            table.add_row(*row)
        console.print(table, crop=False)
        if note:
            console.print(note, end="\n\n")


def _warn(document: Record) -> None:
    for warning in document["warnings"]:
        typer.echo(f"Warning: {warning}", err=True)


def _conclude(results: Record) -> None:
    divergence = divergence_of(results)
    _warn({"warnings": [warning for warning in warnings_of(results) if warning != divergence]})
    if divergence:
        raise RunFailed(divergence)


@app.command()
def solve(arguments: ConfigAndOverrides = None, as_json: AsJson = False) -> None:
    """Compute the game's answer: exactly, or with its error."""
    source, overrides = split_arguments(arguments)
    solution = api.solve(source, *overrides)
    _show(solution, as_json, [tables.solution_table(solution)])


@app.command()
def train(
    arguments: ConfigAndOverrides = None,
    out: Annotated[Path | None, typer.Option(help="Default: runs/NAME-HASH.")] = None,
    print_config: Annotated[
        bool, typer.Option("--print-config", help="Print the resolved config and stop.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Train all seeds and score them. Run it again to resume or to add seeds."""
    source, overrides = split_arguments(arguments)
    if print_config:
        resolved = trainable(load_config(source, overrides)).model_dump(mode="json")
        sys.stdout.write(
            to_json(resolved) if as_json else yaml.safe_dump(resolved, sort_keys=False)
        )
        return
    atexit.register(gc.freeze)  # a last collection would only delay the exit
    metrics = api.carry_out(plan := api.plan_run(source, overrides, out))
    _show(metrics, as_json, tables.run_tables(metrics))
    typer.echo(f"Results: {plan.folder.metrics_file}", err=True)
    _conclude(metrics)


@app.command()
def presets(as_json: AsJson = False) -> None:
    """List the ready-made configs."""
    known = api.presets()
    _show(known, as_json, [tables.Table("Presets", ["name", "what it is"], list(known.items()))])


@app.command()
def evaluate(folder: Folder, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """Score saved policies on more paths or in another market."""
    evaluation = api.evaluate(folder, *overrides or [])
    _show(evaluation, as_json, tables.run_tables(evaluation))
    _conclude(evaluation)


@app.command()
def diagnose(
    folder: Folder,
    states: Annotated[int, typer.Option(help="States tested for each seed.")] = 120,
    gap: Annotated[
        float | None, typer.Option(help="Distance between the two actions. Default: by the game.")
    ] = None,
    rollouts: Annotated[int, typer.Option(help="Monte Carlo paths for each action.")] = 8,
    as_json: AsJson = False,
) -> None:
    """Test whether the critic can rank nearby actions."""
    diagnosis = api.diagnose(folder, states=states, gap=gap, rollouts=rollouts)
    _show(diagnosis, as_json, tables.diagnosis_tables(diagnosis))


@app.command()
def compare(
    first: Path, second: Path, overrides: Overrides = None, as_json: AsJson = False
) -> None:
    """Show paired differences between two run folders, or a folder and a baseline's name."""
    comparison = api.compare(first, second, *overrides or [])
    _show(comparison, as_json, [tables.comparison_table(comparison)])


@app.command()
def sweep(
    file: Path,
    overrides: Overrides = None,
    out: Annotated[Path | None, typer.Option(help="The sweep's folder.")] = None,
    only: Annotated[
        list[str] | None, typer.Option(help="Run only points whose name or label matches.")
    ] = None,
    profile: Annotated[Path | None, typer.Option(help="Launch as jobs with this profile.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan and stop.")] = False,
    as_json: AsJson = False,
) -> None:
    """Train many configs. Run it again to resume or to add seeds."""
    if dry_run:
        plan = api.plan_sweep(file, *overrides or [], only=only or ())
        _show(plan, as_json, [sweep_tables.plan_table(plan)])
        return
    if out is None:
        raise InputError("A sweep needs --out DIR.")
    rows = api.sweep(file, *overrides or [], out=out, only=only or (), profile=profile)
    _show(rows, as_json, [sweep_tables.sweep_table(rows), *sweep_tables.claims_tables(out)])
    typer.echo(f"Results: {out / 'summary.json'}", err=True)
    _warn({"warnings": [f"{row['point']}: {row['warning']}" for row in rows if row["warning"]]})
    if bad := [row["point"] for row in rows if row["status"] in ("failed", "diverged")]:
        raise RunFailed(f"These points failed or have diverged seeds: {', '.join(bad)}.")


@app.command()
def summarise(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR ...")],
    out: Annotated[Path | None, typer.Option(help="A folder for the summary and report.")] = None,
    as_json: AsJson = False,
) -> None:
    """Gather run folders into one summary, as if they were a sweep."""
    rows = api.summarise(*folders, out=out)
    _show(rows, as_json, [sweep_tables.sweep_table(rows)])
    if out is not None:
        typer.echo(f"Results: {out / 'summary.json'}", err=True)


@app.command()
def audit(
    policy: Annotated[str, typer.Argument(metavar="MODULE:NAME")],
    overrides: Overrides = None,
    config: Annotated[str | None, typer.Option(help="Take the game from this config.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score your own policy against the answer key."""
    with redirect_stdout(sys.stderr):  # whatever the policy prints is not part of the result
        found = api.audit(policy, *overrides or [], config=config)
    _show(found, as_json, tables.audit_tables(found))


@app.command()
def collect(
    out: Annotated[Path, typer.Option(help="A new .parquet or .csv file.")],
    arguments: ConfigAndOverrides = None,
    as_json: AsJson = False,
) -> None:
    """Write the log of a controller, or of a run folder's policy."""
    source, overrides = split_arguments(arguments)
    written = api.collect(source, *overrides, out=out)
    _show(written, as_json, [])
    typer.echo(f"Wrote {written['rows']:,} rows to {out}", err=True)


@app.command()
def ingest(
    fills: Path,
    quotes: Path,
    step: Annotated[str, typer.Option(help="The length of a step, such as 60s.")],
    market: Annotated[list[str], typer.Option(help="A counterparty whose fills are hedges.")],
    out: Annotated[Path, typer.Option(help="A new .parquet or .csv file.")],
    informed: Annotated[list[str] | None, typer.Option(help="Default: by mark-outs.")] = None,
    hours: Annotated[str | None, typer.Option(help="Such as 09:30-16:00.")] = None,
    timezone: Annotated[
        str, typer.Option(help="Of the days, and of times that name none.")
    ] = "UTC",
    column: Annotated[list[str] | None, typer.Option(help="OURS=YOURS, as in price=px.")] = None,
    markout: Annotated[str | None, typer.Option(help="The delay. Default: five steps.")] = None,
    as_json: AsJson = False,
) -> None:
    """Turn fills and quotes into a log."""
    columns = {ours: yours for ours, _, yours in (pair.partition("=") for pair in column or ())}
    options: Record = {"hours": hours, "timezone": timezone, "columns": columns, "markout": markout}
    found = api.ingest(
        fills, quotes, step=step, market=market, out=out, informed=informed, **options
    )
    _show(found, as_json, log_tables.ingestion_tables(found))
    _warn(found)


@app.command()
def calibrate(
    log: Path,
    overrides: Overrides = None,
    out: Annotated[Path | None, typer.Option(help="A new YAML file for the config.")] = None,
    as_json: AsJson = False,
) -> None:
    """Estimate the game's parameters from a log."""
    calibration = api.calibrate(log, *overrides or [], out=out)
    _show(calibration, as_json, log_tables.calibration_tables(calibration))
    _warn(calibration)


@app.command()
def report(
    folder: Folder,
    out: Annotated[Path | None, typer.Option(help="A folder for the report. Default: DIR.")] = None,
) -> None:
    """Write an HTML report and its figures for a run or a sweep."""
    typer.echo(api.report(folder, out=out))


@app.command()
def trust(references: Annotated[list[str], typer.Argument(metavar="MODULE:NAME ...")]) -> None:
    """Let run folders import this code, as it now stands."""
    api.trust(*references)


def _leave(message: object, status: int) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    sys.exit(status)


def main() -> None:
    configure_process()
    # A scheduler's SIGTERM gets the same last checkpoint as Ctrl-C.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        app(prog_name="brokerjax")
    except InputError as error:
        _leave(error, 2)
    except RunFailed as error:
        _leave(error, 1)
    except OSError as error:
        _leave(f"{error}. Once that is mended, the same command carries on.", 1)
