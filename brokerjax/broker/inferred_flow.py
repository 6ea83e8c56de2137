"""What a broker who cannot see the informed trader can work out from her own books."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.game.observation import Columns


class InferredFlow(NamedTuple):
    """Entries as of the latest observation."""

    inventory: jax.Array
    uninformed_flow: jax.Array
    last_informed_flow: jax.Array
    informed_purchases: jax.Array  # since the episode began


def nothing_inferred(paths: int) -> InferredFlow:
    return InferredFlow(*jnp.zeros((len(InferredFlow._fields), paths)))


def infer_flow(before: InferredFlow, seen: Columns) -> InferredFlow:
    """Whatever part of the last change in inventory she cannot explain was informed flow.

    If she cannot see uninformed flow, that is counted in too.
    """
    bought = (seen["broker_inventory"] - before.inventory) / seen["dt"]
    flow = jnp.where(seen["time"] > 0, seen["last_action"] - before.uninformed_flow - bought, 0)
    purchases = before.informed_purchases + flow * seen["dt"]
    uninformed = seen.get("uninformed_flow", jnp.zeros_like(flow))
    return InferredFlow(seen["broker_inventory"], uninformed, flow, purchases)
