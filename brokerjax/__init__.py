"""Train and judge RL trading agents on a broker-trader game whose exact answer is known."""

from brokerjax.api import (
    audit,
    calibrate,
    collect,
    compare,
    diagnose,
    evaluate,
    load_policy,
    plan_sweep,
    presets,
    report,
    solve,
    sweep,
    train,
)
from brokerjax.errors import InputError, RunFailed

__all__ = [
    "InputError",
    "RunFailed",
    "audit",
    "calibrate",
    "collect",
    "compare",
    "diagnose",
    "evaluate",
    "load_policy",
    "plan_sweep",
    "presets",
    "report",
    "solve",
    "sweep",
    "train",
]
