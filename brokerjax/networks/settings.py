"""Config section `agent.network`."""

from typing import Annotated, Literal

from pydantic import Field

from brokerjax.settings import Count, Positive, Settings, Whole, one_of_or_code

Width = Annotated[Count, Field(le=4096)]
DistributionForm = Literal["gaussian", "state_gaussian", "softmax"]
Information = Literal["full", "partial", "summed"]
# Read only by an encoder that a game brings, if the game lists them in its `network_keys`.
ENCODER_KEYS = ("information", "books", "urgency", "fills", "midprice")


class NetworkSettings(Settings):
    actor: Annotated[str, one_of_or_code("gains+mlp", "gains", "mlp")] = "gains+mlp"
    critic: Annotated[str, one_of_or_code("quadratic", "quadratic+mlp", "mlp")] = "quadratic"
    hidden: Annotated[tuple[Width, ...], Field(min_length=1, max_length=16)] = (32, 32)
    activation: Literal["tanh", "relu"] = "tanh"
    lstm: Annotated[Whole, Field(ge=0, le=4096)] = 0
    splines: bool = True
    actor_mlp_share: Positive = 0.025
    orthogonal: bool = False
    scale_inputs: bool = True
    scale_outputs: bool = True
    information: Information = "full"
    books: Literal["none", "flow", "flow+inventory"] = "none"
    urgency: bool = False
    fills: bool = False
    midprice: bool = False
