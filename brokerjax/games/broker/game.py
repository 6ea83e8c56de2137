"""The broker's game: config section `game`. docs/model.md gives the symbols.

Importing this does not import JAX, so each method imports its own part.
"""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import Field

from brokerjax.games.base import Game, GridSteps, NoAnswer
from brokerjax.games.broker.scales import scales_of
from brokerjax.settings import NonNegative, Positive, Real

if TYPE_CHECKING:
    from brokerjax.games.dynamics import Dynamics

NEUTRAL = {
    "half_spread": 0,
    "cost_exponent": 1,
    "regime_ratio": 1,
    "client_spread": 0,
    "client_noise": 0,
}
EXTENSION_KEYS = (*NEUTRAL, "cost_reference_speed", "regime_switching", "pieces")
STATE_NAMES = ("broker_inventory", "informed_inventory", "impact", "signal", "uninformed_flow")
SHOCK_NAMES = ("signal", "uninformed_flow", "midprice")
# What is seen at each level of information.
SEEN = {
    "full": ("time", "dt", *STATE_NAMES),
    "partial": ("time", "dt", "broker_inventory", "impact", "uninformed_flow", "last_action"),
    "summed": ("time", "dt", "broker_inventory", "impact", "last_action"),
}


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
    reward_forms: ClassVar = ("terminal", "running", "first_order")
    network_keys: ClassVar = ("information", "books", "urgency", "fills", "midprice")

    @property
    def shock_groups(self) -> tuple[int, ...]:
        from brokerjax.games.broker.pieces import pieces_of

        extra = sum(piece.shocks for piece in pieces_of(self))
        return (len(SHOCK_NAMES), extra) if extra else (len(SHOCK_NAMES),)

    @property
    def shocks(self) -> int:
        return sum(self.shock_groups)

    @property
    def action_scale(self) -> float:
        return scales_of(self).speed

    @property
    def action_bounds(self) -> Any:
        return None if self.action_limit is None else (-self.action_limit, self.action_limit)

    @property
    def usual_gap(self) -> float:
        """The published 20 in the default game, and the same share of a typical speed in others."""
        return 20 * (self.action_scale / Broker().action_scale)

    @property
    def risk_penalty(self) -> tuple[str, float]:
        """At m times this, inventory is worked off in about 1 / √m of the horizon."""
        return "broker_running_penalty", self.execution_cost / self.horizon**2

    def start(self) -> Any:
        return [self.initial_broker_inventory, self.initial_informed_inventory, 0.0, 0.0, 0.0]

    def final_reward(self, state: Any) -> Any:
        return -self.broker_terminal_penalty * state[0] ** 2

    def dynamics(self) -> "Dynamics":
        """Its step also reads the informed trader's rule, which has to be solved first."""
        from brokerjax.games.broker.solving import checked_dynamics

        return checked_dynamics(self)

    def simplified(self) -> Self:
        return self.model_copy(update={**dict.fromkeys(NEUTRAL), "pieces": ()})

    def own_answer(self) -> Any:
        from brokerjax.games.broker.solving import solve_broker

        extensions = [key for key, off in NEUTRAL.items() if getattr(self, key) not in (None, off)]
        if extensions := extensions + ["pieces"] * bool(self.pieces):
            return NoAnswer(f"there is no closed form with game.{' and game.'.join(extensions)}")
        return solve_broker(self.simplified()).answer

    def more_of_the_answer(self) -> dict[str, Any]:
        from brokerjax.games.broker.solving import equilibrium_record

        return equilibrium_record(self.simplified())

    def own_baselines(self) -> dict[str, Any]:
        from brokerjax.games.broker.rules import simple_hedges

        return simple_hedges(self)

    def own_encoder(self, network: Any) -> Any:
        from brokerjax.games.broker.encoder import BrokerEncoder

        return BrokerEncoder.of(self, network)

    def seen_names(self, information: str = "full") -> tuple[str, ...]:
        return SEEN[information]

    def outside_name(self, name: str) -> tuple[str, float]:
        return ("midprice", self.initial_price) if name == "price_change" else (name, 0.0)
