"""Does a critic know which of two nearby actions is better?

Call these in float64. One step's choice moves the payoff by about 1e-4, less than float32 keeps
of a large value.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.agents.advantages import discounted_sums, values_along
from brokerjax.games.actions import Bounds, bounds_of
from brokerjax.games.base import Game, RewardForm
from brokerjax.games.dynamics import Dynamics
from brokerjax.networks.pilot import action_scales
from brokerjax.pytrees import row_of, take
from brokerjax.rollout.episodes import Episodes, play
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.randomness import game_shocks

FORMS = ("centred", "one_sided")
_VARIANCE_PATHS = 128
_STATES_AT_ONCE = 4


class Probe(NamedTuple):
    """The size of the test, and the return that the critic was trained to predict.

    In a game with several actions, the states take turns to try each.
    """

    gaps: Any  # [actions]
    states: int = 120
    rollouts: int = 8  # for each action, in antithetic pairs
    reward: RewardForm = "terminal"
    discount: float = 1.0
    potential: Any = None


def widest_gaps(game: Game) -> np.ndarray:
    low, high = bounds_of(game, np) or (-np.inf, np.inf)
    return np.broadcast_to((high - low) / 2, len(game.action_names))


def gaps_for(game: Game, first: float | None = None) -> np.ndarray:
    """In proportion to the typical actions. `first` is the first action's."""
    scales = action_scales(game)
    return np.minimum((first or game.usual_gap) * (scales / scales[0]), widest_gaps(game))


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


def _critics_view(policy: Policy, episodes: Episodes, step: jax.Array, probe: Probe) -> jax.Array:
    """Q of the actions played at `step`: the policy's own, or else r + γV(next state)."""
    seen = (episodes.carries, episodes.observations)
    if "q_value" in policy.abilities:
        return policy.q_value(*take(seen, step), episodes.proposed_actions[step])
    following = jnp.minimum(step + 1, len(episodes.observations) - 1)
    later = jnp.where(following > step, policy.value(*take(seen, following)), 0)
    return episodes.rewards(probe.reward, probe.potential)[step] + probe.discount * later


def trial(
    game: Game, key: jax.Array, number: jax.Array, probe: Probe
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """One state's step, the side tried there, and shocks that all actions share."""
    step_key, side_key, shock_key = jax.random.split(jax.random.fold_in(key, number), 3)
    # One state in each equal slice of the horizon.
    step = ((number + jax.random.uniform(step_key)) * game.steps / probe.states).astype(int)
    step = jnp.minimum(step, game.steps - 1)
    draws = game_shocks(game, shock_key, jnp.arange(probe.rollouts // 2))
    is_past = jnp.arange(game.steps) < step
    shocks = jnp.where(is_past[:, None, None], draws[..., :1], jnp.dstack([draws, -draws]))
    return step, jax.random.rademacher(side_key, ()), jnp.tile(shocks, 2 * len(FORMS))


def second_less_first(values: Any) -> Any:
    """From a trial's paths to [forms, antithetic pairs]."""
    by_action = values.reshape(len(FORMS), 2, 2, -1).mean(2)
    return by_action[:, 1] - by_action[:, 0]


def compare_actions(
    dynamics: Dynamics, policy: Policy, key: jax.Array, probe: Probe
) -> Comparisons:
    """Play to a state, force each action for one step, then let the policy finish.

    All actions meet the same future shocks.
    """

    def at_state(number: jax.Array) -> Comparisons:
        step, side, shocks = trial(dynamics.game, key, number, probe)

        def deviate(carry: Any, observation: jax.Array, now: Any) -> tuple[Any, jax.Array]:
            carry, own = policy.knowing(row_of(foreseen, now)).act(carry, observation)
            tried = actions_to_try(own[: probe.rollouts], number, side, probe, dynamics.bounds)
            return carry, jnp.where(now == step, tried, own)

        episodes = play(dynamics, policy, shocks, numbers, decider=deviate)
        q, payoff = _critics_view(policy, episodes, step, probe), episodes.rewards().sum(0)
        own = policy.act(*take((episodes.carries, episodes.observations), step))[1]
        empty = empty_critic(episodes.proposed_actions[step], own)
        critic, nobody, truth = map(second_less_first, (q, empty, payoff))
        return Comparisons(step, critic.mean(-1), nobody.mean(-1), truth)

    numbers, at_once = jnp.arange(dynamics.game.steps), min(_STATES_AT_ONCE, probe.states)
    foreseen = policy.foresee(numbers * dynamics.game.dt)
    return jax.lax.map(at_state, jnp.arange(probe.states), batch_size=at_once)


def explained_variance(dynamics: Dynamics, policy: Policy, key: jax.Array, probe: Probe) -> Any:
    """1 − Var(return − V) / Var(return), on fresh paths, exploring if the policy can."""
    game, (shock_key, noise_key) = dynamics.game, jax.random.split(key)
    shocks = game_shocks(game, shock_key, jnp.arange(_VARIANCE_PATHS))
    noise = jax.random.normal(noise_key, (game.steps, _VARIANCE_PATHS, len(game.action_names)))
    episodes = play(dynamics, policy, shocks, noise)
    returns = discounted_sums(episodes.rewards(probe.reward, probe.potential), probe.discount)
    values = values_along(policy, episodes.carries, episodes.observations)
    return 1 - jnp.var(returns - values) / jnp.var(returns)
