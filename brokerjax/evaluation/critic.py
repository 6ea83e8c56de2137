"""Does a critic know which of two nearby actions is better?

Call these in float64. One step's choice moves the payoff by about 1e-4, less than float32 keeps
of a large value.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.compute.algebra import discounted_sums, map_steps
from brokerjax.game.actions import Bounds, action_scales, bounds_of
from brokerjax.game.base import Game, RewardForm
from brokerjax.game.dynamics import Dynamics
from brokerjax.pytrees import row_of, select, take
from brokerjax.rollout.episodes import Step, play, potential_at, tally
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.randomness import game_shocks
from brokerjax.settings import PyTree

FORMS = ("centred", "one_sided")
_VARIANCE_PATHS = 128


class Probe(NamedTuple):
    """The size of the test, and the return that the critic was trained to predict.

    In a game with several actions, the states take turns to try each.
    """

    gaps: PyTree  # [actions]
    states: int = 120
    rollouts: int = 8  # for each action, in antithetic pairs
    reward: RewardForm = "terminal"
    discount: float = 1.0
    potential: PyTree = None


def widest_gaps(game: Game) -> np.ndarray:
    low, high = bounds_of(game, np) or (-np.inf, np.inf)
    return np.broadcast_to((high - low) / 2, len(game.action_names))


def gaps_for(game: Game, first: float) -> np.ndarray:
    """In proportion to the typical actions. `first` is the first action's."""
    scales = action_scales(game)
    return np.minimum(first * (scales / scales[0]), widest_gaps(game))


class Comparisons(NamedTuple):
    """By how much the second action of a pair beats the first, for each state and form."""

    step: jax.Array  # [states]
    critic: jax.Array  # these two are [states, forms]
    no_critic: jax.Array
    monte_carlo: jax.Array  # [states, forms, antithetic pairs]


def actions_to_try(
    own: jax.Array, number: jax.Array | int, side: jax.Array, probe: Probe, bounds: Bounds | None
) -> jax.Array:
    """[forms × 2 × paths, actions]. A pair that the bounds would squeeze is moved inside them."""
    low, high = bounds or (-jnp.inf, jnp.inf)
    gap = probe.gaps * (jnp.arange(len(probe.gaps)) == number % len(probe.gaps))
    centre, moved = jnp.clip(own, low + gap / 2, high - gap / 2), own + side * gap
    moved = jnp.where((moved < low) | (moved > high), own - side * gap, moved)
    return jnp.concatenate([centre - gap / 2, centre + gap / 2, own, moved])


def empty_critic(actions: jax.Array, own: jax.Array) -> jax.Array:
    """The Q of a critic that knows nothing, and only prefers its policy's own action."""
    return -((actions - own) ** 2).sum(-1)


def _critics_view(policy: Policy, taken: Step, after: Step, probe: Probe, steps: int) -> jax.Array:
    """Q of the actions `taken`: the policy's own, or else r + γV(next state)."""
    if "q_value" in policy.abilities:
        return policy.q_value(taken.carry, taken.observation, taken.proposed_action)
    is_last = taken.number == steps - 1
    later = probe.discount * policy.value(after.carry, after.observation)
    if probe.potential is not None:  # that of the state before is the same for every action
        later += potential_at(row_of(probe.potential, after.number), after.state.x)
    return taken.outcome.reward_in(probe.reward, is_last) + jnp.where(is_last, 0, later)


def trial(
    dynamics: Dynamics, key: jax.Array, number: jax.Array, probe: Probe
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """One state's step, the side tried there, and shocks that all actions share."""
    game = dynamics.game
    step_key, side_key, shock_key = jax.random.split(jax.random.fold_in(key, number), 3)
    # One state in each equal slice of the horizon.
    step = ((number + jax.random.uniform(step_key)) * game.steps / probe.states).astype(int)
    step = jnp.minimum(step, game.steps - 1)
    draws = game_shocks(dynamics, shock_key, jnp.arange(probe.rollouts // 2))
    is_past = jnp.arange(game.steps) < step
    shocks = jnp.where(is_past[:, None, None], draws[..., :1], jnp.dstack([draws, -draws]))
    return step, jax.random.rademacher(side_key, ()), jnp.tile(shocks, 2 * len(FORMS))


def second_less_first(values: PyTree) -> PyTree:
    """From a trial's paths to [forms, antithetic pairs]."""
    by_action = values.reshape(len(FORMS), 2, 2, -1).mean(2)
    return by_action[:, 1] - by_action[:, 0]


def compare_actions(
    dynamics: Dynamics, policy: Policy, key: jax.Array, probe: Probe, numbers: jax.Array
) -> Comparisons:
    """Play to each of some consecutive states, force each action for a step, and then play on.

    All actions meet the same future shocks. Their shared past is played once.
    """
    steps, paths = dynamics.game.steps, 2 * len(FORMS) * probe.rollouts
    play_part = partial(tally, dynamics, policy)
    # Every state's step, and the one after it, lie between these.
    first = numbers[0] * steps // probe.states
    last = jnp.minimum((numbers[-1] + 1) * steps // probe.states + 2, steps)

    def add_reward(total: PyTree, taken: Step) -> jax.Array:
        reward = taken.outcome.reward_in("terminal", taken.number == steps - 1)
        return reward if total is None else total + reward

    def at_state(number: jax.Array) -> Comparisons:
        step, side, shocks = trial(dynamics, key, number, probe)

        def deviate(carry: PyTree, observation: jax.Array, now: PyTree) -> tuple[PyTree, jax.Array]:
            carry, own = policy.act(carry, observation)
            tried = actions_to_try(own[: probe.rollouts], number, side, probe, dynamics.bounds)
            return carry, jnp.where(now == step, tried, own)

        def note(noted: PyTree, now: Step) -> tuple[Step, Step, jax.Array]:
            taken, after, total = noted or (now, now, None)
            is_due, is_next = now.number == step, now.number == step + 1
            return select(is_due, now, taken), select(is_next, now, after), add_reward(total, now)

        _, (state, carry) = play_part(shocks[..., :1], add_reward, between=(0, first))
        start = take(state, (..., np.zeros(paths, int))), take(carry, np.zeros(paths, int))
        (taken, after, payoff), start = play_part(
            shocks, note, jnp.arange(steps), deviate, between=(first, last), start=start
        )
        payoff += play_part(shocks, add_reward, between=(last, steps), start=start)[0]
        q = _critics_view(policy, taken, after, probe, steps)
        empty = empty_critic(taken.proposed_action, policy.act(taken.carry, taken.observation)[1])
        critic, no_critic, truth = map(second_less_first, (q, empty, payoff))
        return Comparisons(step, critic.mean(-1), no_critic.mean(-1), truth)

    return jax.vmap(at_state)(numbers)


def explained_variance(dynamics: Dynamics, policy: Policy, key: jax.Array, probe: Probe) -> PyTree:
    """1 − Var(return − V) / Var(return), on fresh paths, exploring if the policy can."""
    game, (shock_key, noise_key) = dynamics.game, jax.random.split(key)
    shocks = game_shocks(dynamics, shock_key, jnp.arange(_VARIANCE_PATHS))
    noise = jax.random.normal(noise_key, (game.steps, _VARIANCE_PATHS, len(game.action_names)))
    episodes = play(dynamics, policy, shocks, noise)
    returns = discounted_sums(episodes.rewards(probe.reward, probe.potential), probe.discount)
    values = map_steps(policy.value, episodes.carries, episodes.observations)
    return 1 - jnp.var(returns - values) / jnp.var(returns)
