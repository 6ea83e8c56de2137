"""Compile the programs of a grid for an H100, and give their memory. No GPU is needed."""

import argparse
import sys

import h100
import uncached  # noqa: F401

# isort: split
from brokerjax.cli import split_arguments
from brokerjax.exact.answers import NoAnswer
from brokerjax.numerical.choice import solver_for
from brokerjax.numerical.survey import Workshop
from brokerjax.runs.games import prepared
from brokerjax.runs.hardware import GIGABYTE
from brokerjax.store.configs import load_config
from brokerjax.store.files import to_json


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="[CONFIG] [key=value ...]")
    options = parser.parse_args()
    game = load_config(*split_arguments(options.words)).game
    workshop = Workshop(h100.cards(1), 100, lambda *_: None)
    if isinstance(solver := solver_for(prepared(game), "grid", workshop), NoAnswer):
        parser.error(solver.reason)
    sys.stdout.write(to_json({"gigabytes": [own.bytes / GIGABYTE for own in solver.prepare()]}))


if __name__ == "__main__":
    main()
