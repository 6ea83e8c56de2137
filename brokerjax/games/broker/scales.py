"""Typical sizes of things, from the market's parameters alone.

They make one config work across markets. They are fixed before training and saved with the
policy, so nothing adapts during evaluation.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from brokerjax.games.broker.game import Broker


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


def _memory(reversion: float, horizon: float) -> float:
    """How long a shock to a mean-reverting process lasts: ∫ exp(−κt) dt over the horizon."""
    return -math.expm1(-reversion * horizon) / reversion if reversion > 0 else horizon


def _grace(cost: float, penalty: float, horizon: float) -> float:
    return min(cost / penalty, horizon) if penalty > 0 else horizon


def scales_of(p: "Broker", with_hint: bool = False) -> Scales:
    signal = p.signal_volatility * math.sqrt(_memory(2 * p.signal_reversion, p.horizon))
    flow = p.flow_volatility * math.sqrt(_memory(2 * p.flow_reversion, p.horizon))
    # Trading on a signal pays until the marginal cost meets the price move it predicts.
    speculation = signal * _memory(p.signal_reversion, p.horizon) / (2 * p.execution_cost)
    holdings = math.hypot(p.initial_broker_inventory, p.initial_informed_inventory)
    speed = math.hypot(flow, speculation, holdings / p.horizon) or 1.0
    inventory = speed * p.horizon / 8
    money = p.execution_cost * speed**2 * p.horizon
    hinted = Scales(
        horizon=p.horizon,
        broker_grace=_grace(p.execution_cost, p.broker_terminal_penalty, p.horizon),
        informed_grace=_grace(p.informed_fee, p.informed_terminal_penalty, p.horizon),
        speed=speed,
        inventory=inventory,
        impact=money / inventory,  # impact is a price
        signal=signal or 1.0,
        initial_informed_inventory=p.initial_informed_inventory,
        price=p.price_volatility * math.sqrt(p.horizon) or money / inventory,
        money=money,
    )
    return hinted if with_hint else hinted._replace(broker_grace=None, informed_grace=None)
