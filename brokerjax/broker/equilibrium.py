"""The continuous-time open-loop Nash equilibrium, sampled on the grid."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import expm

from brokerjax.broker.game import Broker


class Equilibrium(NamedTuple):
    broker_gains: jax.Array
    informed_gains: jax.Array
    determinants: jax.Array  # det Z_x at each step; not positive where the solution has a pole


def _speeds(p: Broker, z: jax.Array) -> jax.Array:
    """Both players' speeds, given the state and the three adjoints on the first axis of `z`."""
    inventory, (broker_adjoint, impact_adjoint, informed_adjoint) = z[0], z[5:]
    broker = (broker_adjoint + p.impact * (impact_adjoint + inventory)) / (2 * p.execution_cost)
    return jnp.stack([broker, informed_adjoint / (2 * p.informed_fee)])


def _drift(p: Broker, z: jax.Array) -> jax.Array:
    inventory, informed_inventory, impact, signal, flow, _, impact_adjoint, _ = z
    broker_speed, informed_speed = _speeds(p, z)
    impact_speed = p.impact * broker_speed - p.resilience * impact
    price_drift = signal + impact_speed
    return jnp.stack(
        [
            broker_speed - informed_speed - flow,
            informed_speed,
            impact_speed,
            -p.signal_reversion * signal,
            -p.flow_reversion * flow,
            2 * p.broker_running_penalty * inventory - price_drift,
            p.resilience * (inventory + impact_adjoint),
            2 * p.informed_running_penalty * informed_inventory - price_drift,
        ]
    )


def nash_equilibrium(parameters: Broker) -> Equilibrium:
    """Solve the Riccati equation for the adjoints λ = G(t)x backwards.

    The equation is stiff near the horizon, but (x, λ) has a constant linear drift M, so
    Z = expm(−MΔt)[I; G], G ← Z_λ Z_x⁻¹ is exact at any step size.
    """
    # In the game's own units, M is well scaled whatever units the parameters came in.
    p, speed = parameters, 1 / parameters.horizon
    price = p.execution_cost * speed
    units = jnp.array([1, 1, price, price * speed, speed, price, 1, price])
    step_back = expm(-_drift(p, jnp.diag(units)) / units[:, None] * p.dt, max_squarings=32)

    def earlier(adjoints: jax.Array, _: None) -> tuple[jax.Array, Equilibrium]:
        z = step_back @ jnp.vstack([jnp.eye(5), adjoints])
        adjoints = jnp.linalg.solve(z[:5].T, z[5:].T).T
        by_state = units[:, None] * jnp.vstack([jnp.eye(5), adjoints]) / units[:5]
        broker, informed = _speeds(p, by_state)
        return adjoints, Equilibrium(broker, informed, jnp.linalg.det(z[:5]))

    final = jnp.zeros((3, 5))
    final = final.at[0, 0].set(-2 * p.broker_terminal_penalty / price)
    final = final.at[2, 1].set(-2 * p.informed_terminal_penalty / price)
    return jax.lax.scan(earlier, final, length=parameters.steps, reverse=True)[1]
