"""One step of the broker's game. Its table is the informed trader's rule, [steps, 5].

There are no matrix products here: a GPU may round those to three digits.
"""

from typing import ClassVar

import jax
import jax.numpy as jnp

from brokerjax.broker.game import SHOCK_NAMES, Broker
from brokerjax.broker.pieces import pieces_of, with_noise
from brokerjax.game.actions import clip
from brokerjax.game.dynamics import Dynamics, Outcome, State
from brokerjax.game.linear import feedback
from brokerjax.settings import PyTree

# Prices are kept as changes since the start: float32 would lose small moves of a high price.
_MEMORY = ("price_change", "last_action", "last_fill_change", "last_premium")
_PRICES = {"midprice": "price_change", "last_fill_price": "last_fill_change"}


def _apply_pieces(
    p: Broker, gains: jax.Array, state: State, speed: jax.Array, shock: jax.Array
) -> tuple[jax.Array, jax.Array, PyTree]:
    """The informed order, the surcharge on the hedge, and the pieces' next memories."""
    flow, usual = feedback(gains, state.x), p.execution_cost * speed
    premium, memories = usual, []
    if not (pieces := with_noise(p, shock[len(SHOCK_NAMES) :])):
        return flow, jnp.zeros_like(usual), ()
    parts = jnp.stack([gain * variable for gain, variable in zip(gains, state.x, strict=True)])
    for (piece, noise), memory in zip(pieces, state.memory["pieces"], strict=True):
        flow = piece.informed_flow(p, memory, flow, parts, noise)
        premium = piece.premium(p, memory, speed, premium)
        memories.append(piece.advance(p, memory, speed, noise))
    return flow, premium - usual, tuple(memories)


class BrokerDynamics(Dynamics):
    game: Broker
    reward_forms: ClassVar = ("terminal", "running", "first_order")

    @property
    def shock_groups(self) -> tuple[int, ...]:
        extra = sum(piece.shocks for piece in pieces_of(self.game))
        return (self.game.shocks, extra) if extra else (self.game.shocks,)

    def start(self, shock: jax.Array) -> State:
        p, zero = self.game, jnp.zeros(shock.shape[1:])
        pieces = with_noise(p, shock[len(SHOCK_NAMES) :])
        memory = {"pieces": tuple(piece.start(p, noise) for piece, noise in pieces)}
        x = jnp.stack([zero + variable for variable in p.start()])
        return State(x, dict.fromkeys(_MEMORY, zero) | memory)

    def step(
        self,
        number: jax.Array | int,
        row: jax.Array,
        state: State,
        action: jax.Array,
        shock: jax.Array,
    ) -> tuple[State, Outcome]:
        p, dt, price_change = self.game, self.game.dt, state.memory["price_change"]
        inventory, informed_inventory, impact, signal, flow = state.x
        signal_shock, flow_shock, price_shock = shock[: len(SHOCK_NAMES)] * jnp.sqrt(dt)

        action = clip(action, self.bounds)
        speed = action[..., 0]
        informed_flow, surcharge, pieces = _apply_pieces(p, row, state, speed, shock)
        premium = p.execution_cost * speed + surcharge
        impact_speed = p.impact * speed - p.resilience * impact
        drift = signal + impact_speed
        bought = (speed - informed_flow - flow) * dt
        price_move = p.price_volatility * price_shock
        margin = (
            p.informed_fee * informed_flow**2
            + p.uninformed_fee * flow**2
            - p.execution_cost * speed**2
            - surcharge * speed
        )

        x = [
            inventory + bought,
            informed_inventory + informed_flow * dt,
            impact + impact_speed * dt,
            signal - p.signal_reversion * dt * signal + p.signal_volatility * signal_shock,
            flow - p.flow_reversion * dt * flow + p.flow_volatility * flow_shock,
        ]
        memory = {
            "price_change": price_change + (drift * dt + price_move),
            "last_action": speed,
            "last_fill_change": price_change + premium,
            "last_premium": premium,
            "pieces": pieces,
        }
        earnings, penalty = margin + x[0] * drift, p.broker_terminal_penalty
        reward = (earnings - p.broker_running_penalty * inventory**2) * dt
        # The penalty's change is expanded, since subtracting float32 squares would lose digits.
        other_rewards = {
            "running": reward - penalty * bought * (2 * inventory + bought),
            "first_order": reward - bought * (drift * dt + 2 * penalty * inventory),
        }
        profit = earnings * dt + x[0] * price_move
        details = {"informed_flow": informed_flow, "surcharge": surcharge, "drift": drift}
        final = jnp.asarray(p.final_reward(x))
        outcome = Outcome(action, reward, final, profit, other_rewards, details)
        return State(jnp.stack(x), memory), outcome

    def observable(self, state: State) -> dict[str, jax.Array]:
        kept = {name: state.memory[name] for name in _MEMORY if name != "last_fill_change"}
        prices = {name: self.game.initial_price + state.memory[k] for name, k in _PRICES.items()}
        return super().observable(state) | kept | prices

    def feeding_back(self, state: State, observed: tuple[str, ...]) -> list[str]:
        wanted = {"pieces", *(_PRICES.get(name, name) for name in observed)}
        if "last_fill_change" in wanted:
            wanted.add("price_change")
        return [entry for entry in state.memory if entry in wanted]

    def final_scores(self, state: State) -> dict[str, jax.Array]:
        return {"squared_final_inventory": state.x[0] ** 2}
