"""How the portfolio game's time and memory grow with its assets: two seeds, from empty caches."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from robustness import with_assets
from timing import Row, parser_for, report, timed

from brokerjax.store.configs import load_config
from brokerjax.store.folder import RunFolder

SHORT = (
    "seeds=2",
    "training.transitions=1e6",
    "agent.learning_rate=5e-4",  # at the preset's, 30 assets diverge
    "evaluation.paths=256",
    "evaluation.selection_paths=256",
)


def cases() -> Iterator[Row]:
    game = load_config("portfolio").game.model_dump(mode="json")
    for count in (3, 10, 30):
        lists = [f"game.{key}={value}" for key, value in with_assets(game, count).items()]
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "run")
            found = timed(Path(folder), "train", "portfolio", *SHORT, *lists, "--out", out)
            yield {"assets": count, **found, **RunFolder(out).metrics()["timing"]}


if __name__ == "__main__":
    report(cases(), parser_for(__doc__).parse_args().json)
