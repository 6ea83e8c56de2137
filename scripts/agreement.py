"""How far a device's float32 results are from the CPU's float64 ones, on the same shocks."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from brokerjax.config.schema import Config, EngineName
from brokerjax.evaluation.paths import step_regrets
from brokerjax.exact.solution import Problem
from brokerjax.pytrees import as_float32
from brokerjax.rollout.engines import Engine
from brokerjax.rollout.episodes import play
from brokerjax.runs.assembly import agent_of
from brokerjax.runs.games import prepared

# Of the largest entry. A network's is tight enough to catch TF32, which keeps three digits.
TOLERANCES = {"networks": 2e-5, "episodes": 2e-3}
_PATHS = 128


def _gap(ours: Any, exact: Any) -> float:
    pairs = zip(jax.tree.leaves(ours), jax.tree.leaves(exact), strict=True)
    return float(np.max([np.abs(a - b).max() / (np.abs(b).max() or 1) for a, b in pairs]))


def _against_float64(function: Any, exact_function: Any, *inputs: Any) -> float:
    inputs = as_float32(inputs)
    ours = jax.device_get(jax.jit(function)(*inputs))
    with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
        precise = jax.tree.map(lambda leaf: leaf.astype(np.float64), inputs)
        return _gap(ours, jax.device_get(jax.jit(exact_function)(*precise)))


def _actor(config: Config) -> Any:
    """Fresh output layers are zero, which would hide the rest."""
    agent, random = agent_of(config), np.random.default_rng(0)
    policy: Any = agent.policy(agent.init(jax.random.key(0)))
    weights = jax.tree.map(lambda w: w + 0.01 * random.normal(size=w.shape), policy.weights)
    return policy.replace(weights=weights)


def networks(config: Config) -> float:
    def outputs(policy: Any, seen: jax.Array) -> Any:
        carry = policy.initial_carry(_PATHS)
        return policy.act(carry, seen)[1], policy.value(carry, seen)

    policy = _actor(config)
    seen = np.random.default_rng(1).normal(size=(_PATHS, len(policy.observation_names)))
    seen[:, 0] = 0.5  # the time
    return _against_float64(outputs, outputs, policy, seen)


def episodes(config: Config, learner: bool, engine: EngineName = "sequential") -> float:
    def scores(engine: Engine, problem: Problem, policy: Any, shocks: Any, noise: Any) -> Any:
        played = play(problem.dynamics, policy, shocks, noise, engine=engine)
        losses = step_regrets(problem.answer, played.states.x, played.outcomes.action)
        return jnp.stack([played.rewards(), losses]).sum(1)

    policy = _actor(config) if learner else prepared(config.game).rules["reference"]
    draws = np.random.default_rng(2).normal(size=(config.game.steps, 4, _PATHS))
    inputs = (prepared(config.game).problem, policy, draws[:, :3], draws[:, 3, :, None])
    return _against_float64(partial(scores, Engine(engine)), partial(scores, Engine()), *inputs)
