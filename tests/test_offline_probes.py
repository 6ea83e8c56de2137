"""The offline agents' own updates, on a log whose values can be worked out.

Four steps from one state. In network units an action u earns 1 − (u − 0.5)² for each unit of
time, and the logged actions are normal around 0.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize, special

from brokerjax.agents.base import Progress
from brokerjax.broker.game import STATE_NAMES, Broker
from brokerjax.broker.log import BrokerLog
from brokerjax.broker.scales import scales_of
from brokerjax.runs.assembly import agent_of
from brokerjax.store.configs import load_config

STEPS, EPISODES, UPDATES, BEST, SPREAD = 4, 100, 150, 0.5, 0.2
KEY = jax.random.key(0)
SCALES = scales_of(Broker())
LOGGED = SPREAD * special.ndtri((np.arange(EPISODES) + 0.5) / EPISODES)
PROBE = {
    "game.steps": STEPS,
    "agent.critic_fit": "targets",
    "agent.learning_rate": 5e-3,
    "agent.paths": EPISODES,
    "agent.network.critic": "quadratic",  # as the true Q is, so that it extrapolates
    "agent.network": {"actor": "gains", "hidden": [4], "urgency": False, "splines": False},
}


def rate(action):
    return 1 - (action - BEST) ** 2


class WholeLog(BrokerLog):
    """Every read has each episode once, so that no sampling noise keeps a fit from converging."""

    def read(self, names, numbers, episodes, average=False):
        return super().read(names, numbers, jnp.arange(len(episodes)), average)


def probe_log():
    actions = np.tile(LOGGED[:, None], STEPS)
    columns = dict.fromkeys(STATE_NAMES, 0 * actions) | {
        "uninformed_flow": 0 * actions + SCALES.speed
    }
    rewards = rate(actions) * SCALES.money / STEPS
    columns, actions, rewards = jax.tree.map(np.float32, (columns, actions * SCALES.speed, rewards))
    return WholeLog(columns, actions, rewards, 1 / STEPS, {}, np.full(STEPS, EPISODES))


@jax.jit
def _learnt(agent, log, key):
    def update(number, state):
        return agent.update(state, log, jax.random.fold_in(key, number), Progress(number, UPDATES))[
            0
        ]

    policy = agent.policy(jax.lax.fori_loop(0, UPDATES, update, agent.init(key)))
    first = log.read(policy.observation_names, jnp.arange(1), jnp.arange(1)).observations[0]
    carry = policy.initial_carry(1)
    return policy.act(carry, first)[1][0, 0], policy.value(carry, first)[0]


def learnt(name, **keys):
    """The first action, and the critic's value of it, in network units."""
    config = load_config({"agent.name": name}, [PROBE, {"agent": keys}])
    action, value = _learnt(agent_of(config), probe_log(), KEY)
    return float(action) / SCALES.speed, float(value) / SCALES.money


def test_td3_finds_the_best_action_far_from_the_log():
    assert learnt("offline_td3", target_noise=0.01) == pytest.approx((BEST, 1), abs=0.02)


def test_bcq_stops_at_its_likeliest_action_plus_the_perturbation():
    action = SPREAD * special.ndtri(5 / 6) + 0.1

    assert learnt("bcq", perturbation=0.1) == pytest.approx((action, rate(action)), abs=0.02)


@pytest.mark.parametrize("expectile", [0.5, 0.9])
def test_iql_values_the_logs_expectile_and_not_its_own_actor(expectile):
    def imbalance(level):
        return np.mean(np.abs(expectile - (rate(LOGGED) < level)) * (rate(LOGGED) - level))

    later = optimize.brentq(imbalance, -1, 1)
    action = np.average(LOGGED, weights=np.exp(10 * rate(LOGGED)))
    value = (rate(action) + (STEPS - 1) * later) / STEPS

    assert rate(action) - value > 0.03  # so a critic of the actor would fail
    assert learnt("iql", expectile=expectile) == pytest.approx((action, value), abs=0.02)


@pytest.mark.parametrize("conservatism", [0.0, 0.03, 1.0])
def test_cqls_penalty_is_what_holds_it_near_the_log(conservatism):
    grid = np.linspace(-100, 100, 101) / SCALES.speed

    def objective(parabola):
        fitted, everywhere = np.polyval(parabola, LOGGED), np.polyval(parabola, grid)
        penalty = special.logsumexp(everywhere) - fitted.mean()
        return np.mean((fitted - rate(LOGGED)) ** 2) / 2 + conservatism * penalty

    square, slope, _ = optimize.minimize(objective, [-1, 1, 0]).x
    action, _ = learnt("cql", conservatism=conservatism, speeds=101, spread=0.02)

    assert action == pytest.approx(-slope / (2 * square), abs=0.03)
    assert (action > 0.45) == (conservatism == 0)
