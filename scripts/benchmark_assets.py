"""The default learner on portfolios of many assets: its regret, time and memory."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from robustness import with_assets
from timing import Row, parser_for, report, timed

from brokerjax.store.configs import load_config
from brokerjax.store.folder import RunFolder

FEW_PATHS = ("evaluation.paths=256", "evaluation.selection_paths=64")


def cases(counts: list[int], overrides: list[str]) -> Iterator[Row]:
    game = load_config("portfolio").game.model_dump(mode="json")
    for count in counts:
        lists = [f"game.{key}={value}" for key, value in with_assets(game, count).items()]
        with tempfile.TemporaryDirectory() as folder:
            out, words = Path(folder, "run"), (*FEW_PATHS, *lists, *overrides)
            found = timed(Path(folder), "train", "portfolio", *words, "--out", out)
            metrics = RunFolder(out).metrics()
            yield {
                "assets": count,
                "transitions": metrics["config"]["training"]["transitions"],
                "regret": metrics["summary"]["regret"],
                "even": metrics["baselines"]["even"]["regret"],
                **found,
            }


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("--assets", type=int, nargs="+", default=[15, 30, 100])
    options = parser.parse_intermixed_args()
    report(cases(options.assets, options.overrides), options.json)
