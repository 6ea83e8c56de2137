"""The defaults of `ppo` and `apg`, which suit the game's length and size and the budget.

They read nothing of a game but its steps and its number of actions. docs/default.md has the
reasons.
"""

import math
from collections.abc import Callable

from brokerjax.agents.settings.common import GradientSettings
from brokerjax.config.broker_keys import usual_budget
from brokerjax.config.schema import Config
from brokerjax.config.sources import Flat

_TRANSITIONS = 16_000_000
_UPDATES, _FEWEST_UPDATES, _MINIBATCHES = 600, 200, 16
_LARGEST_UPDATE = 2**17  # transitions; a larger budget buys more updates instead
_FEW_PATHS, _MANY_PATHS = 2, 64
# A key's value with few paths an update, and with many. Few paths show little of the game, so
# steps must be small, above all those of the free-form networks, which would learn them by heart.
_BY_PATHS = {
    "agent.learning_rate": (1e-3, 4e-3),
    "agent.critic_learning_rate_share": (0.4, 1.0),
    "agent.exploration": (1.2, 0.5),
    "agent.final_exploration_share": (0.4, 0.1),
    "agent.tether": (0.1, 0.3),
    "agent.advantage_memory": (100.0, 1.0),  # in decisions
    "agent.network.actor_mlp_share": (0.025, 0.2),
    "agent.network.critic_mlp_share": (0.01, 0.05),
}
_SHARED: Flat = {
    "agent.distribution": "dead_zone",
    "agent.network.knots": 8,
    "agent.network.input_limit": 8.0,
}


def _batches(config: Config, agent: GradientSettings, given: Flat, updates: int) -> Flat:
    """The budget, and an even number of paths that divides it into about so many `updates`."""
    a_path = config.transitions_per_update // agent.paths
    budget = max(usual_budget(config.game) or _TRANSITIONS, _FEWEST_UPDATES * _FEW_PATHS * a_path)
    if "training.transitions" in given:
        budget = config.training.transitions
    pairs = max(1, round(min(budget / updates, _LARGEST_UPDATE) / a_path / 2))
    paths = agent.paths if "agent.paths" in given else 2 * pairs
    return {"training.transitions": budget, "agent.paths": paths}


def _ppo(config: Config, agent: GradientSettings, given: Flat) -> Flat:
    decisions = agent.decisions_on(config.training_game.steps)
    # A minibatch takes whole decisions, so a short game makes up its steps with more updates.
    keys = _batches(config, agent, given, _UPDATES * _MINIBATCHES // min(decisions, _MINIBATCHES))
    place = min(max(math.log(keys["agent.paths"] / _FEW_PATHS, _MANY_PATHS / _FEW_PATHS), 0), 1)
    sizes = {key: few * (many / few) ** place for key, (few, many) in _BY_PATHS.items()}
    sizes["agent.advantage_memory"] /= decisions
    sizes["agent.critic_memory"] = max(0.06, 3 / decisions)
    # Adam moves every gain at full rate, so a step of the whole rule grows with their number.
    breadth = math.sqrt(len(config.game.action_names))
    sizes["agent.learning_rate"] /= breadth
    sizes["agent.critic_learning_rate_share"] *= breadth
    sequences = max(1, decisions // agent.passes.sequence_steps)
    sequences_each = math.ceil(sequences / max(_MINIBATCHES, sequences // 125))
    return {
        **_SHARED,
        **keys,
        **{key: float(f"{size:.2g}") for key, size in sizes.items()},
        "agent.minibatches": math.ceil(sequences / sequences_each),
        "agent.epochs": 2,
        "agent.momentum": 0.95,
        "agent.advantage_scaling": "standardise",
        "agent.lasting_noise_share": 0.1,
        "agent.network.critic": "quadratic+mlp",
    }


def _apg(config: Config, agent: GradientSettings, given: Flat) -> Flat:
    keys = _batches(config, agent, given, updates=2500)
    return _SHARED | keys | {"agent.learning_rate": 1e-2, "agent.network.actor_mlp_share": 1.0}


_RULES: dict[str, Callable[[Config, GradientSettings, Flat], Flat]] = {"ppo": _ppo, "apg": _apg}


def suited_keys(config: Config, given: Flat, start: Flat) -> Flat:
    """Values for keys that were not `given`, where `config` has only its classes' defaults.

    A run that takes over the networks of a `start` keeps their form.
    """
    agent = config.agent
    if agent.name not in _RULES or not isinstance(agent, GradientSettings):
        return {}
    keys = _RULES[agent.name](config, agent, given)
    keys |= {key: start[key] for key in keys.keys() & start if key.startswith("agent.network.")}
    if start and start.get("agent.distribution") != "dead_zone":
        del keys["agent.distribution"]
    return {key: value for key, value in keys.items() if key not in given}
