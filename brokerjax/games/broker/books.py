"""What a broker who cannot see the informed trader can work out from her own books."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.games.observation import Columns


class Books(NamedTuple):
    """Entries as of the latest observation."""

    inventory: jax.Array
    uninformed_flow: jax.Array
    last_informed_flow: jax.Array
    informed_purchases: jax.Array  # since the episode began


def empty_books(paths: int) -> Books:
    return Books(*jnp.zeros((len(Books._fields), paths)))


def update_books(books: Books, seen: Columns) -> Books:
    """Whatever part of the last change in inventory she cannot explain was informed flow.

    If she cannot see uninformed flow, that is counted in too.
    """
    bought = (seen["broker_inventory"] - books.inventory) / seen["dt"]
    flow = jnp.where(seen["time"] > 0, seen["last_action"] - books.uninformed_flow - bought, 0)
    purchases = books.informed_purchases + flow * seen["dt"]
    uninformed = seen.get("uninformed_flow", jnp.zeros_like(flow))
    return Books(seen["broker_inventory"], uninformed, flow, purchases)
