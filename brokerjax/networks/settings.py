"""Config section `agent.network`."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from brokerjax.settings import Count, Positive, Settings, Whole, one_of_or_code

Width = Annotated[Count, Field(le=4096)]
DistributionForm = Literal["gaussian", "state_gaussian", "softmax", "dead_zone"]


class NetworkSettings(Settings):
    """Any other key is for the game's own encoder, which checks it."""

    model_config = ConfigDict(extra="allow")

    actor: Annotated[str, one_of_or_code("gains+mlp", "gains", "mlp")] = "gains+mlp"
    critic: Annotated[str, one_of_or_code("quadratic", "quadratic+mlp", "mlp")] = "quadratic"
    hidden: Annotated[tuple[Width, ...], Field(min_length=1, max_length=16)] = (32, 32)
    activation: Literal["tanh", "relu"] = "tanh"
    lstm: Annotated[Whole, Field(ge=0, le=4096)] = 0
    splines: bool = True
    knots: Annotated[Count, Field(ge=2, le=100)] = 10
    actor_mlp_share: Positive = 0.025
    critic_mlp_share: Positive = 0.1
    input_limit: Positive | None = None
    orthogonal: bool = False
    scale_inputs: bool = True
    scale_outputs: bool = True

    @property
    def encoder_keys(self) -> dict[str, object]:
        return self.model_extra or {}
