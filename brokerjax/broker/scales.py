"""Typical sizes of things, from the market's parameters alone.

They make one config work across markets. They are fixed before training and saved with the
policy, so nothing adapts during evaluation.
"""

import math
from typing import NamedTuple

from brokerjax.broker.game import Broker


class Scales(NamedTuple):
    horizon: float
    # For the hint alone: the time left below which paying the terminal penalty beats trading.
    broker_grace: float | None
    informed_grace: float | None
    speed: float
    inventory: float
    impact: float
    signal: float
    initial_informed_inventory: float
    price: float
    money: float
    initial_price: float | None = None  # for a network that reads the midprice as it is


def _grace(cost: float, penalty: float, horizon: float) -> float:
    return min(cost / penalty, horizon) if penalty > 0 else horizon


def scales_of(p: Broker, with_hint: bool = False) -> Scales:
    speed = p.action_scale
    inventory = speed * p.horizon / 8
    money = p.execution_cost * speed**2 * p.horizon
    hinted = Scales(
        horizon=p.horizon,
        broker_grace=_grace(p.execution_cost, p.broker_terminal_penalty, p.horizon),
        informed_grace=_grace(p.informed_fee, p.informed_terminal_penalty, p.horizon),
        speed=speed,
        inventory=inventory,
        impact=money / inventory,  # impact is a price
        signal=p.typical_signal or 1.0,
        initial_informed_inventory=p.initial_informed_inventory,
        price=p.price_volatility * math.sqrt(p.horizon) or money / inventory,
        money=money,
    )
    return hinted if with_hint else hinted._replace(broker_grace=None, informed_grace=None)
