"""Reading a sweep file and expanding it into named configs. docs/sweeps.md has the format."""

import itertools
import math
import random
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from brokerjax.config.building import trainable
from brokerjax.config.names import code_named
from brokerjax.config.schema import Config
from brokerjax.config.sources import Flat, Override, flatten, read_overrides, read_yaml
from brokerjax.config.validation import validate
from brokerjax.errors import InputError
from brokerjax.settings import Count, NonNegative, Positive, Real, Record, Seed, Settings
from brokerjax.store.configs import config_of, read_keys
from brokerjax.store.files import CLAIMS_FILE, read_document
from brokerjax.user_code import refuse_unnamed

MAX_POINTS = 10_000
SWEEP_FILE = "sweep.json"
Mapping = Annotated[Record, BeforeValidator(lambda value: {} if value is None else value)]


class Distribution(Settings):
    uniform: tuple[Real, Real] | None = None
    log_uniform: tuple[Positive, Positive] | None = None
    choice: Annotated[list[Any], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if [self.uniform, self.log_uniform, self.choice].count(None) != 2:
            raise ValueError("give exactly one of uniform, log_uniform and choice")
        return self

    def at(self, quantile: float) -> object:
        if self.choice is not None:
            return self.choice[int(quantile * len(self.choice))]
        low, high = self.uniform or self.log_uniform  # type: ignore[misc]
        value = low + (high - low) * quantile if self.uniform else low * (high / low) ** quantile
        return float(f"{value:.6g}")  # the same digits on every machine, and readable


class RandomSearch(Settings):
    points: Count
    seed: Seed = 0
    space: Annotated[dict[str, Distribution], Field(min_length=1)]

    def draw(self) -> list[Flat]:
        # Python promises this method's stream across versions, so a sweep can always resume.
        uniform = random.Random(self.seed).random
        space = sorted(self.space.items(), key=lambda entry: entry[0])
        return [{key: law.at(uniform()) for key, law in space} for _ in range(self.points)]


class Claim(Settings):
    """A statement about one measure of a point, or about its difference or ratio to another's."""

    title: str
    published: Annotated[str, Field(coerce_numbers_to_str=True)] = ""
    point: str
    measure: str
    minus: str | None = None
    over: str | None = None
    above: Real | None = None
    below: Real | None = None
    covers: Real | None = None

    @property
    def labels(self) -> list[str]:
        return [label for label in (self.point, self.minus, self.over) if label is not None]

    @model_validator(mode="after")
    def _one_test(self) -> Self:
        if (self.covers is None) == (self.above is None and self.below is None):
            raise ValueError("give either covers, or above, below or both")
        if self.minus and self.over:
            raise ValueError("give minus or over, not both")
        if self.measure.startswith("curve.validation"):
            raise ValueError(
                "all seeds share the curve's few paths, whose error is unknown. Use a test measure"
            )
        return self


class SweepFile(Settings):
    base: Annotated[
        list[str], Field(min_length=1), BeforeValidator(lambda v: [v] if isinstance(v, str) else v)
    ] = Field(default=["default"])
    set: Mapping = Field(default={})
    variants: dict[str, Mapping] = Field(default={})
    grid: Mapping = Field(default={})
    random: RandomSearch | None = None
    risk: list[NonNegative] = Field(default=[])  # multiples of the game's own penalty on it
    diagnose: bool = False
    claims: list[Claim] = Field(default=[])


class SweepPoint(NamedTuple):
    name: str  # of its folder
    label: str  # the base, the variant or both
    values: Flat  # what the grid or the search chose
    config: Config


class Sweep(NamedTuple):
    points: list[SweepPoint]
    diagnose: bool
    claims: list[Claim]


def _grid(sweep: SweepFile) -> dict[str, list[object]]:
    grid = flatten(sweep.grid)
    for key, values in grid.items():
        if not isinstance(values, list) or not values:
            raise InputError(f"grid.{key} should be a list of values. One value goes under `set`.")
        if sweep.random and key in sweep.random.space:
            raise InputError(f"{key} is in both grid and random. Keep one.")
    return grid


def _label(base: str, variant: str, sweep: SweepFile) -> str:
    stem = Path(base).stem if base.endswith((".yaml", ".yml")) else base
    if not variant:
        return stem
    return variant if len(sweep.base) == 1 else f"{stem} {variant}"


def _risk_levels(multiples: list[float], config: Config, taken: Flat) -> list[Flat]:
    if not multiples:
        return [{}]
    if config.game.risk_penalty is None:
        raise InputError(f"`risk` needs a game with a `risk_penalty`, unlike {config.game.name}.")
    field, scale = config.game.risk_penalty
    if f"game.{field}" in taken:
        raise InputError(f"`risk` sweeps game.{field}, so it cannot also be swept or overridden.")
    return [{f"game.{field}": float(f"{multiple * scale:.6g}")} for multiple in multiples]


def _stored_sweep(path: Path, overrides: Flat) -> Sweep:
    """The points and claims that a sweep's folder lists, each point with its stored config."""
    points, claims_file = [], path.with_name(CLAIMS_FILE)
    for entry in read_document(path, "points")["points"]:
        if not entry.get("dropped"):
            refuse_unnamed(code_named(keys := flatten(entry["config"])), path)
            config = trainable(config_of(keys | overrides))
            points.append(SweepPoint(entry["name"], entry["label"], entry["values"], config))
    rows = read_document(claims_file, "claims")["claims"] if claims_file.exists() else []
    claims = [validate(Claim, {key: row[key] for key in Claim.model_fields}) for row in rows]
    return Sweep(points, any(path.parent.glob("*/diagnosis.json")), claims)


def read_sweep(path: Path, overrides: Iterable[Override] = ()) -> Sweep:
    """Every base × variant × grid cell × random draw × level of risk, each checked."""
    if path.name == SWEEP_FILE:
        return _stored_sweep(path, read_overrides(overrides))
    sweep, last_word = validate(SweepFile, read_yaml(path)), read_overrides(overrides)
    grid, variants = _grid(sweep), sweep.variants or {"": {}}
    sizes = [len(sweep.base), len(variants), len(sweep.risk) or 1, *map(len, grid.values())]
    count = math.prod(sizes) * (sweep.random.points if sweep.random else 1)
    if count > MAX_POINTS:
        raise InputError(f"{path} makes {count} points, and the limit is {MAX_POINTS}. Split it.")
    cells = [dict(zip(grid, cell, strict=True)) for cell in itertools.product(*grid.values())]
    draws = sweep.random.draw() if sweep.random else [{}]
    if swept := last_word.keys() & (cells[0] | draws[0]).keys():
        raise InputError(f"{swept.pop()} is swept in {path}, so it cannot also be overridden.")

    points: list[SweepPoint] = []
    for base, (variant, changes) in itertools.product(sweep.base, variants.items()):
        label, own = _label(base, variant, sweep), flatten(changes)
        start = read_keys(own.pop("extends", base), path.parent) | flatten(sweep.set) | own
        stem = re.sub(r"[^A-Za-z0-9_]+", "-", label)[:60].strip("-")
        try:
            for cell, draw in itertools.product(cells, draws):
                chosen = cell | draw
                config = trainable(config_of(start | chosen | last_word))
                for level in _risk_levels(sweep.risk, config, chosen | last_word):
                    if level:
                        config = config_of(start | chosen | level | last_word)
                    points.append(
                        SweepPoint(f"{len(points):03d}-{stem}", label, chosen | level, config)
                    )
        except InputError as error:
            raise InputError(f"{path}, point {len(points):03d}-{stem}: {error}") from None
    if len({(point.config.device, point.config.training.memory_gb) for point in points}) > 1:
        raise InputError("All points of a sweep must share device and training.memory_gb.")
    labels = [point.label for point in points]
    for label in (label for claim in sweep.claims for label in claim.labels):
        if labels.count(label) != 1:
            raise InputError(f"A claim names {label}, which is not the label of exactly one point.")
    return Sweep(points, sweep.diagnose, sweep.claims)
