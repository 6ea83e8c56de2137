"""The payoff's terminal term and the forms of reward that an agent may train on."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.game.dynamics import Outcome
from brokerjax.game.parameters import GameParameters, RewardForm


class ValueFunction(NamedTuple):
    """V_n(x) = xᵀ matrix[n] x + constant[n], and V_N = 0."""

    matrix: jax.Array
    constant: jax.Array


def shaping(potential: ValueFunction, x: jax.Array) -> jax.Array:
    """Φ_{n+1}(x') − Φ_n(x) along episodes `x` of shape [5, steps, paths].

    It sums to −Φ_0(x_0) whatever is played, so it changes no ranking (Ng et al. 1999).
    """
    values = jnp.einsum("inp,nij,jnp->np", x, potential.matrix, x, precision="highest")
    return jnp.diff(values + potential.constant[:, None], axis=0, append=0)


def terminal_penalty(parameters: GameParameters, inventory: jax.Array) -> jax.Array:
    return parameters.broker_terminal_penalty * inventory**2


def training_reward(
    form: RewardForm,
    parameters: GameParameters,
    x: jax.Array,
    outcome: Outcome,
    is_last: jax.Array | bool,
) -> jax.Array:
    """The reward for a step taken from `x`.

    `terminal` charges φq² at the end. `running` charges its change at every step, and
    `first_order` is `running` without the terms in Δt².
    """
    inventory, flow = x[0], x[4]
    # The change is formed directly: a difference of float32 inventories would lose its digits.
    bought = (outcome.action - outcome.informed_flow - flow) * parameters.dt
    if form == "terminal":
        return outcome.reward - jnp.where(
            is_last, terminal_penalty(parameters, inventory + bought), 0
        )
    penalty = parameters.broker_terminal_penalty
    if form == "running":
        return outcome.reward - penalty * bought * (2 * inventory + bought)
    return outcome.reward - bought * (outcome.drift * parameters.dt + 2 * penalty * inventory)
