"""Seconds from the command to 99% of the optimum's payoff: `quick`, rejax and Stable-Baselines3.

The peers get `quick`'s training grid and test paths, and each point of a search for `--seconds`.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import chain, product
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import uncached  # noqa: F401

# isort: split
import jax
import peers
from timing import Row, parser_for, report, timed

import brokerjax
from brokerjax.runs.games import prepared
from brokerjax.store.configs import load_config
from brokerjax.store.folder import RunFolder

RATES, DISCOUNTS, MINIBATCH = (3e-4, 1e-3), (0.9, 0.99), 500
Learner = tuple[Callable[[], Any], Callable[[Any], Any]]  # one update; the mean action


def _result(metrics: Row, test: Row) -> Row:
    """The target is reached only if the whole interval is within it."""
    reached = test["ci95"]["regret"][1] <= 0.01 * metrics["reference"]["value"]
    return {"regret": test["regret"], "ci95": test["ci95"]["regret"], "reached": reached}


def ours(seeds: int) -> Iterator[Row]:
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as name:
            folder, words = Path(name), ["train", "quick", f"seeds=[{seed}]", "--out"]
            cold, warm = (timed(folder, *words, folder / out)["seconds"] for out in "ab")
            metrics = RunFolder(folder / "a").metrics()
        found = {"library": "brokerjax", "seed": seed, "seconds": cold, "warm_seconds": warm}
        yield found | _result(metrics, metrics["runs"][0]["test"])


def _rejax(path: peers.OnePath, **settings: float) -> Learner:
    ppo = peers.rejax_learner(path, MINIBATCH, ent_coef=0.0, max_grad_norm=0.5, **settings)
    state, iterate = jax.jit(ppo.init_state)(jax.random.PRNGKey(0)), jax.jit(ppo.train_iteration)
    mean = jax.jit(lambda weights, seen: ppo.actor.apply(weights, seen, method="_action_dist").loc)

    def update() -> None:
        nonlocal state
        state = jax.block_until_ready(iterate(state))

    return update, lambda seen: mean(state.actor_ts.params, seen)


def _stable_baselines(path: peers.OnePath, **settings: float) -> Learner:
    ppo = peers.stable_baselines_learner(path, MINIBATCH, seed=0, **settings)
    return (
        lambda: ppo.learn(1, reset_num_timesteps=False),
        lambda seen: ppo.predict(seen, deterministic=True)[0],
    )


def _audited(path: peers.OnePath, mean_action: Callable[[Any], Any]) -> Row:
    policy = SimpleNamespace(
        observation_names=peers.NAMES,
        initial_carry=lambda paths: None,
        act=lambda carry, seen: (carry, path.unit * mean_action(seen / path.scale)),
    )
    audit = brokerjax.audit(policy, config="quick")
    return _result(audit, audit["test"])


def theirs(seconds: float) -> Iterator[Row]:
    game = load_config("quick").training_game
    path = peers.OnePath(prepared(game).dynamics)
    libraries = {"rejax": _rejax, "Stable-Baselines3": _stable_baselines}
    for package in ("rejax", "stable_baselines3"):  # so that no point's time includes it
        import_module(package)
    for library, rate, discount in product(libraries, RATES, DISCOUNTS):
        began, updates = time.perf_counter(), 0
        update, mean_action = libraries[library](path, learning_rate=rate, gamma=discount)
        while time.perf_counter() - began < seconds:
            update()
            updates += 1
        found = {"library": library, "learning_rate": rate, "discount": discount}
        cost = {"seconds": time.perf_counter() - began}
        cost["transitions"] = updates * peers.PATHS * game.steps
        yield found | cost | _audited(path, mean_action)


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=30)
    options = parser.parse_args()
    report(chain(ours(options.seeds), theirs(options.seconds)), options.json)
