"""The published centred test of a critic, at moments spread through training.

Each agent trains as its preset says. OUT gets a JSON record for each agent, seed and moment.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from brokerjax.compute.process import configure_process

configure_process()

import jax  # noqa: E402
import numpy as np  # noqa: E402

from brokerjax.evaluation.critic import Probe  # noqa: E402
from brokerjax.evaluation.samples import Sample  # noqa: E402
from brokerjax.pytrees import take  # noqa: E402
from brokerjax.rollout.randomness import Stream  # noqa: E402
from brokerjax.runs.assembly import task_of  # noqa: E402
from brokerjax.runs.batches import loop_for, usual_engine  # noqa: E402
from brokerjax.runs.diagnosis import diagnose_policies  # noqa: E402
from brokerjax.runs.hardware import Hardware  # noqa: E402
from brokerjax.runs.judge import judge_of  # noqa: E402
from brokerjax.runs.scoring import score_all  # noqa: E402
from brokerjax.store.configs import load_config  # noqa: E402
from brokerjax.store.files import to_json  # noqa: E402

PRESETS = ("plain", "quadratic", "td3", "sac")
SHARES = (0.01, 0.03, 0.06, 0.12, 0.25, 0.5, 1)  # of training
JUDGING = ("training.validations=1", "evaluation.validation_paths=8", "evaluation.paths=256")


def moments(preset: str, overrides: list[str]) -> Iterator[dict[str, Any]]:
    config = load_config(preset, [*JUDGING, *overrides])
    hardware, task, seeds = Hardware.for_config(config), task_of(config), config.seeds
    loop = loop_for(config, len(seeds), usual_engine(config, len(seeds), hardware), hardware)
    tasks, usual = loop.spread.place([task._replace(seed=np.uint32(s)) for s in seeds]), Probe(None)
    states, done = loop.start(tasks, None), 0
    for stop in sorted({max(1, round(share * config.updates)) for share in SHARES}):
        states, done = loop.advance(tasks, states, *np.int32([done, stop]), None), stop
        agents = jax.device_get(states.agent)
        policies = [task.agent.policy(take(agents, index)) for index in range(len(seeds))]
        scores = score_all([(judge_of(config), p) for p in policies], Stream.TEST, config, hardware)
        runs = diagnose_policies(
            config, dict(zip(seeds, policies, strict=True)), usual.states, None, usual.rollouts
        )["runs"]
        for run, own in zip(runs, scores, strict=True):
            centred = run["ranking"]["centred"]
            yield {
                "preset": preset,
                "seed": run["seed"],
                "transitions": done * config.transitions_per_update,
                "lq_loss": Sample(own).summary()["lq_loss"],
                **{key: centred[key] for key in ("accuracy", "accuracy_without_critic", "states")},
                "slope_error": run["slope_error"]["rms"],
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("overrides", nargs="*", default=["seeds=3"])
    parser.add_argument("--presets", nargs="+", default=PRESETS)
    options, records = parser.parse_args(), []
    for preset in options.presets:
        records += moments(preset, options.overrides)
        options.out.write_text(to_json(records))


if __name__ == "__main__":
    main()
