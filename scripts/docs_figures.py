"""Regenerate the docs' figure from a run folder, or print a sweep's tables as Markdown.

python scripts/docs_figures.py runs/default   # writes docs/gains.png
python scripts/docs_figures.py runs/paper     # prints tables
"""

import sys
from pathlib import Path

import matplotlib

from brokerjax.reporting import sweep_tables
from brokerjax.reporting.conduct import conduct_plots
from brokerjax.reporting.figures import STYLE
from brokerjax.reporting.markup import markdown
from brokerjax.store.folder import RunFolder
from brokerjax.sweeps.listing import SWEEP_FILE
from brokerjax.sweeps.summary import summary_rows


def main(folder: Path) -> None:
    if (folder / SWEEP_FILE).exists():
        for table in [
            sweep_tables.sweep_table(summary_rows(folder)),
            *sweep_tables.claims_tables(folder),
        ]:
            print(markdown(table))
        return
    with matplotlib.rc_context(STYLE):
        gains = next(conduct_plots(RunFolder(folder)))
        gains.figure.savefig(Path(__file__).parents[1] / "docs" / "gains.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
