"""A desk's log as arrays, in the form that offline learners read."""

from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.broker.inferred_flow import InferredFlow
from brokerjax.errors import InputError
from brokerjax.game.observation import Columns
from brokerjax.rollout.logged import Recorded
from brokerjax.settings import PyTree


class BrokerLog(NamedTuple):
    columns: dict[str, PyTree]  # these three are [episodes, steps]
    actions: PyTree
    rewards: PyTree
    dt: PyTree
    laws: dict[str, PyTree]  # (survival, spread) of each column that no action moves, fitted to it
    available: PyTree  # [steps]: how many of the first episodes show what followed each

    def read(
        self, names: tuple[str, ...], numbers: jax.Array, episodes: jax.Array, average: bool = False
    ) -> Recorded:
        """With `average`, each step is followed by every combination of ± one typical shock.

        The mean of a quadratic over those outcomes is its expectation.
        """
        last = self.actions.shape[1] - 1
        episodes = episodes % jnp.asarray(self.available)[numbers, None]

        def at(column: PyTree, number: jax.Array) -> jax.Array:
            return jnp.asarray(column)[episodes, jnp.clip(number, 0, last)[:, None]]

        def seen_at(number: jax.Array) -> dict[str, jax.Array]:
            seen = {name: at(column, number) for name, column in self.columns.items()}
            seen["last_action"] = at(self.actions, number - 1) * (number > 0)[:, None]
            seen["dt"] = jnp.full_like(seen["last_action"], self.dt)
            return seen | {"time": number[:, None] * seen["dt"]}

        before, seen, after = (seen_at(numbers + shift) for shift in (-1, 0, 1))
        laws = {name: law for name, law in self.laws.items() if average and name in names}
        outcomes = [
            after
            | {
                name: survival * seen[name] + sign * spread
                for sign, (name, (survival, spread)) in zip(signs, laws.items(), strict=True)
            }
            for signs in product((-1, 1), repeat=len(laws))
        ]
        now, *later = (jnp.stack([c[name] for name in names], -1) for c in (seen, *outcomes))
        bought = before["informed_inventory"] - self.columns["informed_inventory"][0, 0]
        return Recorded(
            InferredFlow(before["broker_inventory"], before["uninformed_flow"], 0 * bought, bought),
            now,
            at(self.actions, numbers)[..., None],
            at(self.rewards, numbers),
            jnp.stack(later, axis=1),
            (numbers < last)[:, None],
        )

    @property
    def shape(self) -> tuple[int, int]:
        episodes, steps = self.actions.shape
        return episodes, steps

    def refuse_unlogged(self, names: tuple[str, ...]) -> None:
        if "signal" in names and "signal" not in self.columns:
            raise InputError(
                "The log has no signal column. Set agent.network.information=partial "
                "agent.network.books=flow+inventory."
            )

    def is_outside(self, seen: Columns) -> jax.Array:
        held, logged = seen["broker_inventory"], self.columns["broker_inventory"]
        return (held < logged.min(0)[:, None]) | (held > logged.max(0)[:, None])
