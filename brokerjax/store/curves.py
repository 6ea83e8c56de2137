"""Learning curves, read from a run's state. They feed metrics.json and both progress logs."""

from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np

from brokerjax.settings import Record
from brokerjax.store.arrays import Arrays
from brokerjax.training.loop import Schedule

_METRIC = "metric_sums."


def curve_of(state: Arrays, schedule: Schedule, transitions_per_update: int) -> Arrays:
    """One entry for each completed period; the agent's metrics are means over the period."""
    periods = schedule.period_of(int(state["updates_done"]))
    ends = schedule.end_of(np.arange(periods, dtype=np.int64))
    lengths = np.diff(ends, prepend=0)
    return {
        "update": ends,
        "transitions": ends * transitions_per_update,
        "validation_payoff": state["validation_payoffs"][:periods],
        "validation_regret": state["validation_losses"][:periods],
        "validation_lq_loss": state["validation_losses"][:periods],
        "exploration_cost": state["exploration_costs"][:periods].cumsum(dtype=np.float64),
        **{
            name.removeprefix(_METRIC): sums[:periods] / lengths
            for name, sums in state.items()
            if name.startswith(_METRIC)
        },
    }


def progress_rows(seed: int, curve: Record) -> list[Record]:
    columns = zip(*curve.values(), strict=True)
    return [{"seed": seed, **dict(zip(curve, values, strict=True))} for values in columns]


def write_tensorboard(folder: Path, rows: list[Record]) -> None:
    """Add rows to each seed's log, replacing whatever it held from their first step on."""
    from tensorboardX import SummaryWriter  # an extra

    for seed, group in groupby(rows, itemgetter("seed")):
        own = list(group)
        first = int(own[0]["transitions"])
        # Event files are named by the second, so the suffix keeps quick writes apart.
        options = {"purge_step": first, "filename_suffix": f".{first:015d}"}
        with SummaryWriter(str(folder / f"seed-{seed}"), **options) as writer:
            for row in own:
                for name in row.keys() - {"seed", "update", "transitions"}:
                    if row[name] is not None:
                        writer.add_scalar(name, float(row[name]), int(row["transitions"]))
