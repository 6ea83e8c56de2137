"""The certainty-equivalent controller: the best response to an estimate of the hidden state."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct

from brokerjax.game.books import Books, empty_books, update_books
from brokerjax.game.dynamics import Game, clip_action, feedback
from brokerjax.game.observation import SEEN, by_name, step_at

_SIGNAL = 3


class Belief(NamedTuple):
    books: Books
    x: jax.Array  # [paths, 5]


class CertaintyEquivalent(struct.PyTreeNode):
    """Knows the informed trader's rule, and reads his last order backwards for the signal."""

    game: Game
    gains: jax.Array
    observation_names: ClassVar[tuple[str, ...]] = SEEN["partial"]

    def initial_carry(self, paths: int) -> Belief:
        return Belief(empty_books(paths), jnp.zeros((paths, 5)))

    def act(self, carry: Belief, observation: jax.Array) -> tuple[Belief, jax.Array]:
        p, seen = self.game.parameters, by_name(self.observation_names, observation, False)
        now, books = step_at(seen["time"], p.dt, p.steps), update_books(carry.books, seen)

        rule = jnp.asarray(self.game.informed_gains)[now - 1].T
        unexplained = books.last_informed_flow - feedback(rule, carry.x.T.at[_SIGNAL].set(0))
        last_signal = jnp.where(seen["time"] > 0, unexplained / rule[_SIGNAL], 0)
        x = jnp.stack(
            [
                seen["broker_inventory"],
                p.initial_informed_inventory + books.informed_purchases,
                seen["impact"],
                (1 - p.signal_reversion * seen["dt"]) * last_signal,
                seen["uninformed_flow"],
            ]
        )
        action = feedback(jnp.asarray(self.gains)[now].T, x)
        return Belief(books, x.T), clip_action(action, p.action_limit)

    def signal_estimate(self, carry: Belief, observation: jax.Array) -> jax.Array:
        return self.act(carry, observation)[0].x[:, _SIGNAL]
