"""A preset, untouched, with each of its game's parameters halved and doubled in turn.

It prints each regret as a share of the game's best baseline's. Run it again to carry on.
"""

import argparse
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import yaml

import brokerjax
from brokerjax.compute.process import configure_process
from brokerjax.store.configs import load_config, read_keys
from brokerjax.store.folder import RunFolder

_PRICE_NOISE = "price_volatility"  # it moves P&L alone


def with_assets(game: dict[str, Any], count: int) -> dict[str, Any]:
    """The default assets, repeated."""
    return {k: list(islice(cycle(v), count)) for k, v in game.items() if isinstance(v, list)}


def changes(preset: str, assets: list[int]) -> Iterator[tuple[str, dict[str, Any]]]:
    game = load_config(preset).game.model_dump(mode="json", exclude={"name", _PRICE_NOISE})
    for key, value in game.items():
        for label, factor in {"half": 0.5, "double": 2}.items() if value else ():
            scaled = (
                [factor * v for v in value]
                if isinstance(value, list)
                else type(value)(factor * value)
            )
            try:
                load_config(preset, [{f"game.{key}": scaled}])
                yield f"{label} {key}", {key: scaled}
            except brokerjax.InputError as error:
                print(f"{label} {key} is ill-posed. {error}")
    yield from ((f"{count} assets", with_assets(game, count)) for count in assets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset", help="or a config file")
    parser.add_argument("out", type=Path)
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("--assets", type=int, nargs="*", default=[])
    options = parser.parse_intermixed_args()
    configure_process()
    variants = {label: {"game": keys} for label, keys in changes(options.preset, options.assets)}
    options.out.mkdir(parents=True, exist_ok=True)
    file, out = options.out / "sweep.yaml", options.out / "points"
    sweep = {"set": read_keys(options.preset), "variants": variants}
    file.write_text(yaml.safe_dump(sweep, sort_keys=False))
    for row in brokerjax.sweep(file, *options.overrides, out=out):
        if row["regret"] is None:
            print(f"{row['label']:32} {row['status']} {row['error'] or ''}")
            continue
        rules = RunFolder(out / row["point"]).metrics()["baselines"].values()
        rival = min(rule["regret"] for rule in rules)
        print(f"{row['label']:32} {row['regret']:.3g}, {row['regret'] / rival:.3%} of {rival:.3g}")


if __name__ == "__main__":
    main()
