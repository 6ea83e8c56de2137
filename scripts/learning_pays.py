"""Each learner of train/extensions.yaml against its best rival in train/controllers.yaml.

Run it again to carry on. It writes OUT/gains.json.
"""

import argparse
from pathlib import Path

import brokerjax
from brokerjax.compute.process import configure_process
from brokerjax.store.files import to_json
from brokerjax.store.folder import RunFolder

SWEEPS = Path(__file__).parents[1] / "train"
RIVALS = {  # the controllers that have the learner's information
    "spread": ("spread",),
    "regimes": ("regimes-fixed", "regimes-switching"),
    "unknown-client": ("client-nominal", "client-kalman"),
    "summed": ("summed-kalman",),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out, rows = parser.parse_args().out, []
    configure_process()
    learners, controllers = (
        brokerjax.sweep(SWEEPS / f"{name}.yaml", out=out / name)
        for name in ("extensions", "controllers")
    )
    for learner in sorted(learners, key=lambda row: row["point"]):
        rivals = (row for row in controllers if row["label"] in RIVALS[learner["label"]])
        rival = max(rivals, key=lambda row: row["validation_payoff"])
        folders = out / "extensions" / learner["folder"], out / "controllers" / rival["folder"]
        compared = brokerjax.compare(*folders)
        rows.append(
            {
                "label": learner["label"],
                "rival": RunFolder(folders[1]).config().agent.name,
                "assumed_cost": rival["agent.assumed_cost"],
                "rival_payoff": compared["second"]["summary"]["payoff"],
                "gain": compared["difference"]["payoff"],
            }
        )
        print(rows[-1], flush=True)
    (out / "gains.json").write_text(to_json(rows))


if __name__ == "__main__":
    main()
