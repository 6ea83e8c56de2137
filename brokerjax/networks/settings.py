"""Config section `agent.network`."""

from typing import Annotated, Literal

from pydantic import Field

from brokerjax.game.parameters import Information
from brokerjax.settings import Count, Settings, Whole

Width = Annotated[Count, Field(le=4096)]
ActorForm = Literal["gains+mlp", "gains", "mlp"]
DistributionForm = Literal["gaussian", "state_gaussian", "softmax"]
CriticForm = Literal["quadratic", "quadratic+mlp", "mlp"]


class NetworkSettings(Settings):
    actor: ActorForm = "gains+mlp"
    critic: CriticForm = "quadratic"
    hidden: Annotated[tuple[Width, ...], Field(min_length=1, max_length=16)] = (32, 32)
    activation: Literal["tanh", "relu"] = "tanh"
    lstm: Annotated[Whole, Field(ge=0, le=4096)] = 0
    information: Information = "full"
    books: Literal["none", "flow", "flow+inventory"] = "none"
    urgency: bool = True
    fills: bool = False
    midprice: bool = False
    scale_outputs: bool = True
