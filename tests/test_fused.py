"""The fused rollout kernel against the scan. It is interpreted here, and only lowered for a GPU."""

from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import SMALL

import brokerjax
from brokerjax.rollout.episodes import Engine, play
from brokerjax.rollout.randomness import market_shocks
from brokerjax.runs.assembly import task_of
from brokerjax.runs.loading import load_config

FUSED = Engine(fused=True)


def case(paths=6, hold=1, seed=0, **network):
    """A game, an actor whose every weight matters, and the shocks and noise to play with."""
    changes = {f"agent.network.{k}": value for k, value in ({"hidden": [5, 3]} | network).items()}
    game = {"game.resilience": 2, "game.action_limit": 40, "game.initial_broker_inventory": 1}
    run = task_of(load_config(SMALL, [changes | game]))
    policy = run.agent.policy(run.agent.init(jax.random.key(0)))
    random = np.random.default_rng(seed)
    weights = jax.tree.map(lambda w: w + 0.2 * random.normal(size=w.shape), policy.weights)
    shocks = market_shocks(run.market.game.parameters, jax.random.key(seed), jnp.arange(paths))
    noise = jnp.asarray(random.normal(size=(50 // hold, paths)))
    return run.market.game, policy.replace(weights=weights), shocks, noise


def played(engine, game, policy, shocks, noise):
    return play(game, policy, shocks, None, noise, 50 // len(noise), engine)


def assert_same(ours, theirs):
    chex.assert_trees_all_close(ours, theirs, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize(
    "changes",
    [
        {"paths": 130},
        {"hold": 5, "actor": "gains"},
        {"actor": "mlp", "hidden": [4], "activation": "relu", "urgency": False, "midprice": True},
        {"hidden": [3, 4, 2], "information": "summed", "scale_outputs": False},
    ],
)
def test_the_kernel_plays_the_episodes_that_the_scan_plays(changes):
    inputs = case(**changes)
    scanned = jax.jit(partial(played, Engine()))(*inputs)

    assert_same(jax.jit(partial(played, FUSED))(*inputs), scanned)
    assert scanned.proposed_actions.std() > 0.1


def test_runs_batched_in_the_kernel_keep_their_own_weights():
    cases = [case(seed=seed) for seed in (0, 1)]
    stacked = jax.tree.map(lambda *leaves: jnp.stack(leaves), *cases)

    batched = [jax.jit(jax.vmap(partial(played, e)))(*stacked) for e in (FUSED, Engine())]

    assert_same(*batched)


@pytest.mark.parametrize("network", [{}, {"actor": "mlp", "activation": "relu"}])
def test_the_kernel_lowers_to_one_gpu_launch(monkeypatch, network):
    stacked = jax.tree.map(lambda leaf: jnp.stack([leaf, leaf]), case(hold=5, **network))
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")

    fused = jax.jit(jax.vmap(partial(played, FUSED)))
    program = jax.export.export(fused, platforms=["cuda"])(*stacked).mlir_module()

    assert program.count("custom_call @mosaic_gpu") == 1
    assert "stablehlo.while" not in program


def test_training_takes_the_same_course_fused_or_unrolled(tmp_path):
    short = SMALL | {"training.transitions": 4000, "agent.network.hidden": [4, 4]}
    engines = {"scan": {}, "fused": {"training.fused": True}, "unrolled": {"training.unroll": 4}}

    scan, *others = (
        brokerjax.train(short | changes, out=tmp_path / name)["runs"][1]
        for name, changes in engines.items()
    )

    for run in others:
        assert run["exploration_cost"] == pytest.approx(scan["exploration_cost"], rel=1e-3)
        assert run["test"]["lq_loss"] == pytest.approx(scan["test"]["lq_loss"], rel=1e-3)


@pytest.mark.parametrize(
    "words", [("lstm",), ("td3",), ("default", "game.half_spread=0"), ("partial",)]
)
def test_what_the_kernel_cannot_play_is_refused(tmp_path, words):
    with pytest.raises(brokerjax.InputError, match=r"training\.fused needs"):
        brokerjax.train(*words, "training.fused=true", out=tmp_path)
