"""Playing a numerical answer's reference and the game's baselines, to see what it is worth."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.compute.programs import Prepared, program
from brokerjax.compute.sharding import Spread
from brokerjax.evaluation.rules import Baseline, Optimal
from brokerjax.exact.answers import NoAnswer, NumericalAnswer
from brokerjax.pytrees import as_float32
from brokerjax.rollout.episodes import play
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.randomness import Stream, game_shocks, stream_key
from brokerjax.settings import PyTree

STANDARD_ERRORS = 3
# An error may be this share of the best baseline's regret, or that share of what is at stake.
_TRUSTED_SHARE, _NEGLIGIBLE_SHARE = 0.1, 1e-3


class Workshop(NamedTuple):
    """Where an answer is worked out, for how long at most, and who is told the share done."""

    devices: Sequence[jax.Device]
    seconds: float
    show: Callable[[float, str], None]


class Survey(NamedTuple):
    """Paths are on the last axis."""

    losses: PyTree
    x: PyTree  # [steps, variables]
    actions: PyTree  # [steps, actions]
    ceiling: PyTree


def standard_error(values: np.ndarray) -> float:
    return float(np.std(values, ddof=1, dtype=float) / np.sqrt(len(values)))


def _survey(paths: int, block: jax.Array, player: jax.Array, everyone: PyTree) -> Survey:
    answer, rivals = everyone
    dynamics, reference = answer.dynamics, Optimal(answer.dynamics.game, answer)
    shocks = game_shocks(dynamics, stream_key(Stream.ANSWER, 0), block * paths + jnp.arange(paths))

    def decide(carry: PyTree, seen: jax.Array, _: None) -> PyTree:
        return jax.lax.switch(player, [own.act for own in (reference, *rivals)], carry, seen)

    episodes = play(dynamics, reference, shocks, decider=decide)
    x, actions = episodes.states.x, episodes.outcomes.action
    losses = jax.lax.map(lambda at: answer.loss(*at), (jnp.arange(len(x)), x, actions, shocks))
    return Survey(losses.sum(0), x, actions.mT, answer.ceiling()[None])


class Surveyor:
    """Plays the same paths, a block on each device, whatever the player."""

    def __init__(
        self, baselines: Sequence[Policy], paths: int, workshop: Workshop, brief: bool = False
    ) -> None:
        self._baselines, self._blocks = baselines, 2
        self._spread = Spread.over(workshop.devices[:2], self._blocks)._replace(in_turn=True)
        self._program = program(_survey, paths // self._blocks, spread=self._spread, brief=brief)

    def _everyone(self, answer: NumericalAnswer) -> PyTree:
        return as_float32((answer, [*self._baselines, Baseline(answer.dynamics.game, "idle")]))

    def prepare(self, answer: NumericalAnswer) -> Prepared:
        blocks = np.zeros(self._blocks, np.int32)
        return self._program.prepare(blocks, np.int32(0), self._everyone(answer))

    def play(self, answer: NumericalAnswer, player: int = 0, rounds: range = range(1)) -> Survey:
        """Player 0 is the reference. Only the first round's states and actions are kept."""
        everyone = self._spread.share(self._everyone(answer))
        blocks = (
            number * self._blocks + np.arange(self._blocks, dtype=np.int32) for number in rounds
        )
        first = self._program(next(blocks), np.int32(player), everyone)
        losses = [
            first.losses,
            *(self._program(own, np.int32(player), everyone).losses for own in blocks),
        ]
        x, actions = (np.concatenate(np.asarray(part, float), -1) for part in first[1:3])
        return Survey(
            np.array(losses, float).ravel(), x, actions, np.asarray(first.ceiling, float).mean()
        )

    def regrets(self, answer: NumericalAnswer, reference: Survey) -> np.ndarray:
        """Of each baseline, and last of doing nothing."""
        played = (self.play(answer, n + 1).losses for n in range(len(self._baselines) + 1))
        return np.array([(own - reference.losses[: len(own)]).mean() for own in played])


def yardstick(value: float, regrets: np.ndarray) -> float:
    """What an error is small or large beside: the best baseline's regret, unless that is slight."""
    finite = regrets[np.isfinite(regrets)]
    stake = min(abs(value), finite.max(initial=0))
    return float(max(finite.min(initial=np.inf), stake * _NEGLIGIBLE_SHARE / _TRUSTED_SHARE))


def if_trusted(answer: NumericalAnswer, regrets: np.ndarray) -> NumericalAnswer | NoAnswer:
    value, error = float(answer.value), float(answer.error)
    if not np.isfinite([value, error]).all():
        return NoAnswer(f"the {answer.kind}'s values are not finite", is_withheld=True)
    if np.nanmin(regrets) < 0 and error > _TRUSTED_SHARE * yardstick(value, regrets):
        reason = f"a baseline earns {-np.nanmin(regrets):.2g} more than the {answer.kind}'s policy"
        return NoAnswer(reason, is_withheld=True)
    if error > _TRUSTED_SHARE * yardstick(value, regrets):
        return NoAnswer(
            f"the {answer.kind} found a policy worth {value:.4g}, but the optimum may lie "
            f"{error:.2g} above it, which is not small beside the regret of the best baseline, "
            f"{np.nanmin(regrets):.2g}",
            is_withheld=True,
        )
    return answer.replace(baseline_regret=np.asarray(np.nanmin(regrets)))
