"""The game's parameters: config section `game`. docs/model.md gives their symbols."""

from typing import Annotated, Literal

from pydantic import Field

from brokerjax.settings import Count, NonNegative, Positive, Real, Settings

MAX_STEPS = 100_000
GridSteps = Annotated[Count, Field(le=MAX_STEPS)]
RewardForm = Literal["terminal", "running", "first_order"]

STATE_NAMES = ("broker_inventory", "informed_inventory", "impact", "signal", "uninformed_flow")


class GameParameters(Settings):
    """Defaults follow Cartea, Jaimungal and Sánchez-Betancourt (arXiv:2407.10561)."""

    horizon: Positive = 1.0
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

    @property
    def dt(self) -> float:
        return self.horizon / self.steps
