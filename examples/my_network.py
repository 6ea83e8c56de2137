"""brokerjax train agent.network.actor=my_network:Gated agent.optimiser=adamw"""

import flax.linen as nn


class Gated(nn.Module):
    """A linear rule whose every input is scaled by a gate."""

    outputs: int  # brokerjax sets this
    width: int = 32

    @nn.compact
    def __call__(self, inputs):  # [..., features] -> [..., outputs]
        gates = nn.Dense(inputs.shape[-1])(nn.tanh(nn.Dense(self.width)(inputs)))
        return nn.Dense(self.outputs, kernel_init=nn.initializers.zeros)(
            inputs * nn.softplus(gates)
        )
