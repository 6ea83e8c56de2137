"""The network that forecasts what a spread and bounds add to later losses."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from brokerjax.compute.devices import full_precision
from brokerjax.settings import PyTree

_WIDTH, _OWN_WIDTH = 40, 24


class Forecast(NamedTuple):
    """Paths are on the first axis. A surprise has mean zero, whatever the network's weights."""

    loss: PyTree  # still to come
    slope: PyTree  # of later losses in each action
    loss_surprise: PyTree  # what the step's shock adds to the later loss
    slope_surprise: PyTree  # and to its slope in each variable


class Inputs(NamedTuple):
    common: jax.Array  # [paths, inputs]
    own: jax.Array  # [paths, actions, inputs]


def _dense(size: int, **how: PyTree) -> nn.Dense:
    return nn.Dense(size, precision=full_precision(), **how)


def _output(size: int, **how: PyTree) -> nn.Dense:
    return _dense(size, kernel_init=nn.initializers.zeros, **how)


class Forecaster(nn.Module):
    """One part sees everything. The other sees each action alone, so that many cost little more."""

    @nn.compact
    def __call__(self, inputs: Inputs, news: Inputs, directions: jax.Array) -> Forecast:
        """`news` has mean zero. `directions` are the variables that each action moves."""
        actions, variables = directions.shape
        hidden = nn.silu(_dense(_WIDTH)(inputs.common))
        hidden += nn.silu(_dense(_WIDTH)(hidden))
        means = _output(1 + actions)(jnp.hstack([hidden, inputs.common]))
        gated = (1 + _dense(_WIDTH // 2)(hidden)) * _dense(_WIDTH // 2, use_bias=False)(news.common)
        surprises = _output(1 + variables, use_bias=False)(gated)
        loss, slope, to_loss, to_slope = (
            means[:, 0],
            means[:, 1:],
            surprises[:, 0],
            surprises[:, 1:],
        )
        if actions == 1:
            return Forecast(loss, slope, to_loss, to_slope)

        marks = self.param("marks", nn.initializers.zeros, (actions, _OWN_WIDTH))
        hidden = nn.silu(_dense(_OWN_WIDTH)(inputs.own) + marks)
        own = _output(6)(hidden + nn.silu(_dense(_OWN_WIDTH)(hidden)))
        own_to_loss, own_to_slope = ((own[..., i : i + 2] * news.own).sum(-1) for i in (2, 4))
        return Forecast(
            loss + own[..., 0].sum(1) / actions**0.5,
            slope + own[..., 1],
            to_loss + own_to_loss.sum(1) / actions**0.5,
            to_slope + jnp.matmul(own_to_slope, directions, precision=full_precision()),
        )
