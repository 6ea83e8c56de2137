"""Train and judge RL trading agents on games whose exact answers are known."""

from brokerjax.agents.settings.common import AgentSettings
from brokerjax.api import (
    audit,
    calibrate,
    collect,
    compare,
    diagnose,
    evaluate,
    ingest,
    load_policy,
    plan_sweep,
    presets,
    report,
    solve,
    summarise,
    sweep,
    train,
    trust,
)
from brokerjax.errors import InputError, RunFailed
from brokerjax.game.base import Game

__all__ = [
    "AgentSettings",
    "Game",
    "InputError",
    "RunFailed",
    "audit",
    "calibrate",
    "collect",
    "compare",
    "diagnose",
    "evaluate",
    "ingest",
    "load_policy",
    "plan_sweep",
    "presets",
    "report",
    "solve",
    "summarise",
    "sweep",
    "train",
    "trust",
]
