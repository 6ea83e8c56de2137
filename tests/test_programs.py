"""A stored trace must save the tracing, and must never stand in for other code."""

from typing import NamedTuple

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from brokerjax import user_code
from brokerjax.broker.game import Broker
from brokerjax.compute import caches, programs
from brokerjax.compute.layers import Dense
from brokerjax.compute.programs import Program, program

GAME, TRACES = Broker(steps=10), []


class Total(NamedTuple):
    total: jax.Array


@pytest.fixture
def traces(monkeypatch, tmp_path):
    """Lists each tracing of `total`. Every call stands for a new process."""
    monkeypatch.setenv("BROKERJAX_TRACE_DIR", str(tmp_path / "traces"))
    monkeypatch.setattr(user_code, "_imported", {})
    TRACES.clear()
    return TRACES


def _total(factor, game, values):
    TRACES.append(factor)
    return Total(factor * game.steps * game.horizon * values.sum())


def total(game=GAME, factor=2, values=(1.0, 2.0)):
    return Program(_total, (factor,))(game, np.float32(values)).total


def test_a_function_that_could_hide_a_constant_is_refused():
    with pytest.raises(AssertionError):
        program(lambda values: GAME.steps * values)


def test_new_values_reuse_the_trace(traces):
    assert total() == 60
    assert total(Broker(steps=10, horizon=2), values=(3.0, 4.0)) == 280
    assert len(traces) == 1


def test_other_constants_structure_shapes_settings_or_code_do_not(traces, monkeypatch):
    assert total() == 60
    assert total(factor=3) == 90
    assert total(Broker(steps=20)) == 120
    assert total(values=(1.0, 2.0, 3.0)) == 120
    with jax.default_matmul_precision("highest"):
        total()
    monkeypatch.setattr(programs, "code_digest", lambda: "edited")
    total()

    assert len(traces) == 6


def test_nothing_is_stored_once_a_users_code_is_in_use(traces, tmp_path):
    user_code.resolve("support:SMALL")
    for _ in range(2):
        total()

    assert len(traces) == 2
    assert not (tmp_path / "traces").exists()


def test_a_damaged_or_unwritable_cache_costs_only_time(traces, tmp_path, monkeypatch):
    total()
    (stored,) = (tmp_path / "traces").iterdir()
    stored.write_bytes(stored.read_bytes()[:100])

    assert [total(), total(), len(traces)] == [60, 60, 2]
    monkeypatch.setenv("BROKERJAX_TRACE_DIR", str(stored / "under-a-file"))
    assert total() == 60


@pytest.mark.parametrize("place", [5, 40, -200, -1])
def test_a_trace_with_a_flipped_bit_is_made_again(traces, tmp_path, place):
    total()
    (stored,) = (tmp_path / "traces").iterdir()
    damaged = bytearray(stored.read_bytes())
    damaged[place] ^= 1
    stored.write_bytes(damaged)

    assert [total(), total(), len(traces)] == [60, 60, 2]


def test_the_oldest_traces_go_and_nothing_else_does(traces, tmp_path, monkeypatch):
    total()
    (oldest,) = (tmp_path / "traces").iterdir()
    monkeypatch.setattr(caches, "MAX_BYTES", 2.5 * oldest.stat().st_size)
    (notes := tmp_path / "traces" / "notes.txt").write_text("mine" * 10_000)

    assert [total(factor=factor) for factor in (3, 4)] == [90, 120]
    assert (oldest.exists(), notes.exists(), len(list(notes.parent.iterdir()))) == (False, True, 3)


def test_a_compiled_program_that_has_changed_is_dropped(tmp_path):
    sound, damaged = (tmp_path / f"jit_{name}-{'a' * 64}-cache" for name in ("one", "two"))
    for path in (sound, damaged):
        path.write_bytes(b"compiled")
    caches.check_compiled(tmp_path)
    damaged.write_bytes(b"compiles")
    caches.check_compiled(tmp_path)

    assert (sound.exists(), damaged.exists()) == (True, False)


@pytest.mark.parametrize("rows", [3, 1200])
def test_the_dense_layer_has_the_weights_and_gradients_of_flaxs(rows):
    inputs = jax.random.normal(key := jax.random.key(0), (2, rows, 5))

    def gradients(layer):
        def loss(weights, inputs):
            return jnp.sin(layer.apply(weights, inputs)).mean()

        return jax.grad(loss, (0, 1))(layer.init(key, inputs), inputs)

    ours = gradients(Dense(64, nn.initializers.lecun_normal()))
    chex.assert_trees_all_close(ours, gradients(nn.Dense(64)), atol=1e-7)
