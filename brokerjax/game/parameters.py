"""The game's parameters: config section `game`. docs/model.md gives their symbols."""

from typing import Annotated, Literal, Self

from pydantic import Field

from brokerjax.settings import Count, NonNegative, Positive, Real, Settings

MAX_STEPS = 100_000
GridSteps = Annotated[Count, Field(le=MAX_STEPS)]
RewardForm = Literal["terminal", "running", "first_order"]
Information = Literal["full", "partial", "summed"]

NEUTRAL = {
    "half_spread": 0,
    "cost_exponent": 1,
    "regime_ratio": 1,
    "client_spread": 0,
    "client_noise": 0,
}
EXTENSION_KEYS = (*NEUTRAL, "cost_reference_speed", "regime_switching", "pieces")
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

    # Beyond the closed form (docs/markets.md). Null leaves a piece out.
    half_spread: NonNegative | None = None
    cost_exponent: Positive | None = None
    cost_reference_speed: Positive = 30.0
    regime_ratio: Annotated[Real, Field(ge=1)] | None = None
    regime_switching: NonNegative = 10.0
    client_spread: NonNegative | None = None
    client_noise: NonNegative | None = None
    pieces: tuple[str, ...] = ()

    @property
    def has_answer(self) -> bool:
        """Whether every extension is off or neutral, so that the answer key holds."""
        neutral = all(getattr(self, key) in (None, value) for key, value in NEUTRAL.items())
        return neutral and not self.pieces

    def without_pieces(self) -> Self:
        return self.model_copy(update={**dict.fromkeys(NEUTRAL), "pieces": ()})

    @property
    def dt(self) -> float:
        return self.horizon / self.steps
