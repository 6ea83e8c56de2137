"""The broker's game: config section `game`. docs/model.md gives the symbols.

Importing this does not import JAX. Its step, which reads a solved rule, is in `dynamics`.
"""

import math
from typing import Annotated, ClassVar, Self

from pydantic import Field

from brokerjax.game.base import Game, GridSteps, Number, Vector
from brokerjax.logs.schema import FILLS
from brokerjax.settings import NonNegative, Positive, Real

NEUTRAL = {
    "half_spread": 0,
    "cost_exponent": 1,
    "regime_ratio": 1,
    "client_spread": 0,
    "client_noise": 0,
}
EXTENSION_KEYS = (*NEUTRAL, "cost_reference_speed", "regime_switching", "pieces")
STATE_NAMES = ("broker_inventory", "informed_inventory", "impact", "signal", "uninformed_flow")
# The key that prices each of a log's speeds.
COSTS = dict(zip(FILLS, ("execution_cost", "informed_fee", "uninformed_fee"), strict=True))
SHOCK_NAMES = ("signal", "uninformed_flow", "midprice")
# What is seen at each level of information.
SEEN = {
    "full": ("time", "dt", *STATE_NAMES),
    "partial": ("time", "dt", "broker_inventory", "impact", "uninformed_flow", "last_action"),
    "summed": ("time", "dt", "broker_inventory", "impact", "last_action"),
}


def _persistence(reversion: float, horizon: float) -> float:
    """How long a shock to a mean-reverting process lasts: ∫ exp(−κt) dt over the horizon."""
    return -math.expm1(-reversion * horizon) / reversion if reversion > 0 else horizon


class Broker(Game):
    """Defaults follow Cartea, Jaimungal and Sánchez-Betancourt (arXiv:2407.10561)."""

    name: str = "broker"
    steps: GridSteps = 5000
    execution_cost: Positive = 1.2e-3
    informed_fee: Positive = 1e-3
    uninformed_fee: Positive = 1e-3
    impact: NonNegative = 1e-3
    resilience: NonNegative = 0.0
    broker_terminal_penalty: NonNegative = 1.0
    informed_terminal_penalty: NonNegative = 1.0
    broker_running_penalty: NonNegative = 0.0
    informed_running_penalty: NonNegative = 0.0
    signal_reversion: NonNegative = 5.0
    signal_volatility: NonNegative = 1.0
    flow_reversion: NonNegative = 15.0
    flow_volatility: NonNegative = 100.0
    initial_price: Real = 100.0
    price_volatility: NonNegative = 1.0
    initial_broker_inventory: Real = 0.0
    initial_informed_inventory: Real = 0.0
    action_limit: Positive | None = 100.0

    # Beyond the closed form (docs/markets.md). Null leaves a piece out.
    half_spread: NonNegative | None = None
    cost_exponent: Positive | None = None
    cost_reference_speed: Positive = 30.0
    regime_ratio: Annotated[Real, Field(ge=1)] | None = None
    regime_switching: NonNegative = 10.0
    client_spread: NonNegative | None = None
    client_noise: NonNegative | None = None
    pieces: tuple[str, ...] = ()

    state_names: ClassVar = STATE_NAMES
    action_names: ClassVar = ("speed",)
    shocks: ClassVar = len(SHOCK_NAMES)  # pieces may add more
    actions_are_rates: ClassVar = True

    @property
    def typical_signal(self) -> float:
        return self.signal_volatility * _persistence(2 * self.signal_reversion, self.horizon) ** 0.5

    @property
    def action_scale(self) -> float:
        flow = self.flow_volatility * _persistence(2 * self.flow_reversion, self.horizon) ** 0.5
        # Trading on a signal pays until the marginal cost meets the price move it predicts.
        move = self.typical_signal * _persistence(self.signal_reversion, self.horizon)
        holdings = math.hypot(self.initial_broker_inventory, self.initial_informed_inventory)
        return math.hypot(flow, move / (2 * self.execution_cost), holdings / self.horizon) or 1.0

    @property
    def action_bounds(self) -> tuple[float, float] | None:
        return None if self.action_limit is None else (-self.action_limit, self.action_limit)

    @property
    def risk_penalty(self) -> tuple[str, float]:
        """At m times this, inventory is worked off in about 1 / √m of the horizon."""
        return "broker_running_penalty", self.execution_cost / self.horizon**2

    def start(self) -> Vector:
        return [self.initial_broker_inventory, self.initial_informed_inventory, 0.0, 0.0, 0.0]

    def final_reward(self, state: Vector) -> Number:
        return -self.broker_terminal_penalty * state[0] ** 2

    def simplified(self) -> Self:
        """Without any piece."""
        return self.model_copy(update={**dict.fromkeys(NEUTRAL), "pieces": ()})
