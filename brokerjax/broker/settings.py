"""The keys that the broker's game adds to every agent. Importing this does not import JAX."""

from typing import Literal

from brokerjax.agents.settings.common import AgentSettings
from brokerjax.settings import Positive, Settings, Traced


class Inputs(Settings):
    """The keys of `agent.network` that say what the broker's networks see."""

    information: Literal["full", "partial", "summed"] = "full"
    books: Literal["none", "flow", "flow+inventory"] = "none"
    urgency: bool = False
    fills: bool = False
    midprice: bool = False

    def check(self, agent: AgentSettings) -> None:
        if agent.uses_log:  # a log gives the books at any step
            if self.information == "summed" or self.fills:
                raise ValueError("An offline agent takes neither summed information nor fills.")
        elif self.books != "none" and getattr(agent, "decisions", None):
            raise ValueError("The books must see every step: set agent.decisions=null.")


class BaseCost(Traced):
    """Lets an on-policy agent learn a correction to the rule that is best at another cost."""

    base_execution_cost: Positive | None = None

    @property
    def base_game(self) -> dict[str, float]:
        return at_cost(self.base_execution_cost)


def at_cost(cost: float | None) -> dict[str, float]:
    return {} if cost is None else {"execution_cost": cost}
