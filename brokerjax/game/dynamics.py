"""One step of the game.

The five state variables lie on the *first* axis of `x`, so the same code serves one path or
thousands. There are no matrix products here: a GPU may round those to three digits.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.game.parameters import GameParameters
from brokerjax.game.pieces import pieces_of, with_noise
from brokerjax.pytrees import register_settings

register_settings(GameParameters)

SHOCK_NAMES = ("signal", "uninformed_flow", "midprice")


class Game(NamedTuple):
    """A market and the informed trader's feedback rule in it, [steps, 5]."""

    parameters: GameParameters
    informed_gains: jax.Array


class State(NamedTuple):
    x: jax.Array
    price_change: jax.Array  # since the start: float32 would lose small moves of a high price
    cash: jax.Array
    last_action: jax.Array
    last_fill_change: jax.Array  # the last fill's price less the initial price
    last_premium: jax.Array  # the same less the midprice at the time
    hidden: tuple[Any, ...]  # each piece's memory


class Outcome(NamedTuple):
    """What happened during a step."""

    action: jax.Array  # as executed
    informed_flow: jax.Array
    drift: jax.Array
    reward: jax.Array
    profit: jax.Array  # the change in wealth: the reward without its penalty, and with price noise
    surcharge: jax.Array  # what pieces added to the hedge's fill price


def shock_count(parameters: GameParameters) -> int:
    """Standard normals a step: those of `SHOCK_NAMES`, then the pieces'."""
    return len(SHOCK_NAMES) + sum(piece.shocks for piece in pieces_of(parameters))


def initial_state(
    parameters: GameParameters, shape: tuple[int, ...] = (), shock: jax.Array | None = None
) -> State:
    """The start of an episode, for paths of the given shape. Only pieces read the `shock`."""
    shock = jnp.zeros((shock_count(parameters), *shape)) if shock is None else shock
    pieces = with_noise(parameters, shock[len(SHOCK_NAMES) :])
    hidden = tuple(piece.start(parameters, noise) for piece, noise in pieces)
    zero = jnp.zeros(shape)
    inventories = (parameters.initial_broker_inventory, parameters.initial_informed_inventory)
    x = jnp.stack([zero + inventories[0], zero + inventories[1], zero, zero, zero])
    return State(
        x,
        price_change=zero,
        cash=zero,
        last_action=zero,
        last_fill_change=zero,
        last_premium=zero,
        hidden=hidden,
    )


def feedback(gains: jax.Array, x: jax.Array) -> jax.Array:
    """The linear rule gains·x, over the first axis of both."""
    return sum((gain * variable for gain, variable in zip(gains, x, strict=True)), jnp.zeros(()))


def clip_action(action: jax.Array, limit: float | None) -> jax.Array:
    # Not `jnp.clip`: a CPU's fused minimum may turn NaN into the limit, and so hide a divergence.
    if limit is None:
        return action
    return jnp.where(jnp.abs(action) > limit, jnp.sign(action) * limit, action)


def _apply_pieces(
    p: GameParameters, gains: jax.Array, state: State, action: jax.Array, shock: jax.Array
) -> tuple[jax.Array, jax.Array, tuple[Any, ...]]:
    """The informed order, the surcharge on the hedge, and the pieces' next memories."""
    flow, usual = feedback(gains, state.x), p.execution_cost * action
    premium, hidden = usual, []
    if not (pieces := with_noise(p, shock[len(SHOCK_NAMES) :])):
        return flow, jnp.zeros_like(usual), ()
    parts = jnp.stack([gain * variable for gain, variable in zip(gains, state.x, strict=True)])
    for (piece, noise), memory in zip(pieces, state.hidden, strict=True):
        flow = piece.informed_flow(p, memory, flow, parts, noise)
        premium = piece.premium(p, memory, action, premium)
        hidden.append(piece.advance(p, memory, action, noise))
    return flow, premium - usual, tuple(hidden)


def step(
    parameters: GameParameters,
    informed_gains: jax.Array,
    state: State,
    action: jax.Array,
    shock: jax.Array,
) -> tuple[State, Outcome]:
    """Trade at speed `action` for one step; `shock` holds `shock_count` standard normals."""
    p, dt = parameters, parameters.dt
    inventory, informed_inventory, impact, signal, flow = state.x
    signal_shock, flow_shock, price_shock = shock[: len(SHOCK_NAMES)] * jnp.sqrt(dt)

    action = clip_action(action, p.action_limit)
    informed_flow, surcharge, hidden = _apply_pieces(p, informed_gains, state, action, shock)
    premium = p.execution_cost * action + surcharge
    impact_speed = p.impact * action - p.resilience * impact
    drift = signal + impact_speed
    bought = (action - informed_flow - flow) * dt
    next_inventory = inventory + bought
    price_move = p.price_volatility * price_shock
    margin = (
        p.informed_fee * informed_flow**2
        + p.uninformed_fee * flow**2
        - p.execution_cost * action**2
        - surcharge * action
    )

    x = [
        next_inventory,
        informed_inventory + informed_flow * dt,
        impact + impact_speed * dt,
        signal - p.signal_reversion * dt * signal + p.signal_volatility * signal_shock,
        flow - p.flow_reversion * dt * flow + p.flow_volatility * flow_shock,
    ]
    next_state = State(
        jnp.stack(x),
        price_change=state.price_change + (drift * dt + price_move),
        cash=state.cash + (margin * dt - bought * (p.initial_price + state.price_change)),
        last_action=action,
        last_fill_change=state.price_change + premium,
        last_premium=premium,
        hidden=hidden,
    )
    earnings = margin + next_inventory * drift
    reward = (earnings - p.broker_running_penalty * inventory**2) * dt
    profit = earnings * dt + next_inventory * price_move
    return next_state, Outcome(action, informed_flow, drift, reward, profit, surcharge)
