"""The market as an offline learner meets it: recorded episodes, and no way to play another."""

from itertools import product
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp


class Recorded(NamedTuple):
    """Whole episodes, [steps, paths, ...]."""

    observations: jax.Array
    actions: jax.Array
    rewards: jax.Array
    later: jax.Array  # [steps, outcomes × paths, names]; the last step's mean nothing


class Log(NamedTuple):
    columns: dict[str, Any]  # these three are [episodes, steps]
    actions: Any
    rewards: Any
    dt: Any
    laws: dict[str, Any]  # (survival, spread) of each column that no action moves, fitted to it

    def read(self, names: tuple[str, ...], episodes: jax.Array, average: bool = False) -> Recorded:
        """With `average`, each step is followed by every combination of ± one typical shock.

        The mean of a quadratic over those outcomes is its expectation.
        """
        actions, rewards, seen = jax.tree.map(
            lambda column: jnp.asarray(column)[episodes].T,
            (self.actions, self.rewards, self.columns),
        )
        seen["time"] = jnp.broadcast_to(jnp.arange(len(actions))[:, None] * self.dt, actions.shape)
        seen["dt"] = jnp.full_like(actions, self.dt)
        seen["last_action"] = jnp.roll(actions, 1, axis=0).at[0].set(0)
        later = {name: jnp.roll(seen[name], -1, axis=0) for name in names}
        laws = {name: law for name, law in self.laws.items() if average and name in names}
        outcomes = [
            later
            | {
                name: survival * seen[name] + sign * spread
                for sign, (name, (survival, spread)) in zip(signs, laws.items(), strict=True)
            }
            for signs in product((-1, 1), repeat=len(laws))
        ]
        now, *following = (jnp.stack([c[name] for name in names], -1) for c in (seen, *outcomes))
        return Recorded(now, actions, rewards, jnp.concatenate(following, axis=1))

    def sample(self, names: tuple[str, ...], key: jax.Array, paths: int, average: bool) -> Recorded:
        return self.read(names, jax.random.randint(key, (paths,), 0, len(self.actions)), average)
