"""Does a critic know which of two nearby actions is better?

Call these in float64. One step's choice moves the payoff by about 1e-4, less than float32 keeps
of a large value.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.agents.advantages import discounted_sums, values_along
from brokerjax.evaluation.paths import Market
from brokerjax.game.parameters import GameParameters, RewardForm
from brokerjax.game.rewards import ValueFunction
from brokerjax.networks.scales import scales_of
from brokerjax.pytrees import take
from brokerjax.rollout.episodes import Episodes, play
from brokerjax.rollout.policy import PolicyWithCritic
from brokerjax.rollout.randomness import market_shocks

FORMS = ("centred", "one_sided")
_VARIANCE_PATHS = 128
_STATES_AT_ONCE = 4


class Probe(NamedTuple):
    """The size of the test, and the return that the critic was trained to predict."""

    states: int = 120
    gap: float = 20.0
    rollouts: int = 8  # for each action, in antithetic pairs
    reward: RewardForm = "terminal"
    discount: float = 1.0
    potential: ValueFunction | None = None


def usual_gap(game: GameParameters) -> float:
    """The published 20 in the default game, and the same share of a typical speed in any other."""
    in_proportion = Probe().gap * scales_of(game).speed / scales_of(GameParameters()).speed
    return min(in_proportion, game.action_limit or in_proportion)


class Comparisons(NamedTuple):
    """By how much the second action of a pair beats the first, for each state and form."""

    step: jax.Array  # [states]
    critic: jax.Array  # these two are [states, forms]
    no_critic: jax.Array
    monte_carlo: jax.Array  # [states, forms, antithetic pairs]


def actions_to_try(own: jax.Array, side: jax.Array, gap: float, limit: Any) -> jax.Array:
    """[forms, 2, paths]. A pair that the limit would squeeze is moved inside it."""
    limit = jnp.inf if limit is None else limit
    centre = jnp.clip(own, gap / 2 - limit, limit - gap / 2)
    side = jnp.where(jnp.abs(own + side * gap) > limit, -side, side)
    return jnp.array([[centre - gap / 2, centre + gap / 2], [own, own + side * gap]])


def empty_critic(actions: jax.Array, own: jax.Array) -> jax.Array:
    """The Q of a critic that knows nothing, and only prefers its policy's own action."""
    return -((actions - own) ** 2)


def _critics_view(
    market: Market, policy: Any, episodes: Episodes, step: jax.Array, probe: Probe
) -> jax.Array:
    """Q of the actions played at `step`: the policy's own, or else r + γV(next state)."""
    seen = (episodes.carries, episodes.observations)
    if hasattr(policy, "q_value"):
        return policy.q_value(*take(seen, step), episodes.proposed_actions[step])
    parameters = market.game.parameters
    following = jnp.minimum(step + 1, parameters.steps - 1)
    later = jnp.where(following > step, policy.value(*take(seen, following)), 0)
    return (
        episodes.rewards(probe.reward, parameters, probe.potential)[step] + probe.discount * later
    )


def trial(
    parameters: GameParameters, key: jax.Array, number: jax.Array, probe: Probe
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """One state's step, the side tried there, and shocks that all actions share."""
    step_key, side_key, shock_key = jax.random.split(jax.random.fold_in(key, number), 3)
    # One state in each equal slice of the horizon.
    step = ((number + jax.random.uniform(step_key)) * parameters.steps / probe.states).astype(int)
    step = jnp.minimum(step, parameters.steps - 1)
    draws = market_shocks(parameters, shock_key, jnp.arange(probe.rollouts // 2))
    is_past = jnp.arange(parameters.steps) < step
    shocks = jnp.where(is_past[:, None, None], draws[..., :1], jnp.dstack([draws, -draws]))
    return step, jax.random.rademacher(side_key, ()), jnp.tile(shocks, 2 * len(FORMS))


def second_less_first(values: Any) -> Any:
    """From a trial's paths to [forms, antithetic pairs]."""
    by_action = values.reshape(len(FORMS), 2, 2, -1).mean(2)
    return by_action[:, 1] - by_action[:, 0]


def compare_actions(
    market: Market, policy: PolicyWithCritic, key: jax.Array, probe: Probe
) -> Comparisons:
    """Play to a state, force each action for one step, then let the policy finish.

    All actions meet the same future shocks.
    """
    parameters = market.game.parameters

    def at_state(number: jax.Array) -> Comparisons:
        step, side, shocks = trial(parameters, key, number, probe)

        def deviate(carry: Any, observation: jax.Array, now: jax.Array) -> tuple[Any, jax.Array]:
            carry, own = policy.act(carry, observation)
            tried = actions_to_try(own[: probe.rollouts], side, probe.gap, parameters.action_limit)
            return carry, jnp.where(now == step, tried.ravel(), own)

        episodes = play(market.game, policy, shocks, deviate, jnp.arange(parameters.steps))
        q = _critics_view(market, policy, episodes, step, probe)
        payoff = episodes.rewards("terminal", parameters).sum(0)
        own = policy.act(*take((episodes.carries, episodes.observations), step))[1]
        empty = empty_critic(episodes.proposed_actions[step], own)
        critic, nobody, truth = map(second_less_first, (q, empty, payoff))
        return Comparisons(step, critic.mean(-1), nobody.mean(-1), truth)

    at_once = min(_STATES_AT_ONCE, probe.states)
    return jax.lax.map(at_state, jnp.arange(probe.states), batch_size=at_once)


def explained_variance(
    market: Market, policy: PolicyWithCritic, key: jax.Array, probe: Probe
) -> jax.Array:
    """1 − Var(return − V) / Var(return), on fresh paths, exploring if the policy can."""
    parameters = market.game.parameters
    shock_key, noise_key = jax.random.split(key)
    shocks = market_shocks(parameters, shock_key, jnp.arange(_VARIANCE_PATHS))
    keys = jax.random.split(noise_key, parameters.steps)
    episodes = play(market.game, policy, shocks, getattr(policy, "sample", None), keys)
    returns = discounted_sums(
        episodes.rewards(probe.reward, parameters, probe.potential), probe.discount
    )
    values = values_along(policy, episodes.carries, episodes.observations)
    return 1 - jnp.var(returns - values) / jnp.var(returns)
