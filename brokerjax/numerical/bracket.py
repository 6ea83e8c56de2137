"""Training a bracket's reference, and measuring how far above it the optimum can lie."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from brokerjax.compute.programs import Prepared, program
from brokerjax.evaluation.rules import Optimal
from brokerjax.exact import foresight
from brokerjax.exact.answers import NoAnswer, NumericalAnswer
from brokerjax.exact.bracket import BracketAnswer, Scales
from brokerjax.exact.forecaster import Forecast, Forecaster, Inputs
from brokerjax.exact.foresight import ClosedLoop
from brokerjax.exact.spreads import ConvexGame
from brokerjax.game.dynamics import Dynamics
from brokerjax.numerical.survey import (
    STANDARD_ERRORS,
    Surveyor,
    Workshop,
    if_trusted,
    standard_error,
)
from brokerjax.pytrees import as_float32
from brokerjax.rollout.episodes import play
from brokerjax.rollout.randomness import Stream, game_shocks, stream_key
from brokerjax.settings import PyTree
from brokerjax.training.prepared import PreparedGame

_UPDATES, _CHUNK = 2000, 50
_PATHS = 32  # in an update
_LEARNING_RATE = 2.5e-2
_NOISE_WEIGHT = 0.1  # of the payoff's noise beside the gap, both on a log scale
_BOUND_PATHS, _BOUND_BLOCKS, _ROUNDS = 128, 32, 30
_SURVEYED_PATHS, _MOST_ROUNDS = 1024, 64
_SECONDS = 5e-7  # for a step of one path of a small game in training, on two cores


class _Paths(NamedTuple):
    """Of the reference, [steps, paths, ...]."""

    x: jax.Array  # but [steps, variables, paths]
    inputs: Inputs
    news: Inputs
    actions: jax.Array


def _played(answer: BracketAnswer, key: jax.Array, count: int) -> _Paths:
    dynamics = answer.dynamics
    shocks = game_shocks(dynamics, key, jnp.arange(count))
    episodes = play(dynamics, Optimal(dynamics.game, answer), shocks)
    x, numbers = episodes.states.x, jnp.arange(len(shocks))
    inputs, news = jax.vmap(answer.inputs)(numbers, x), jax.vmap(answer.news)(numbers, shocks)
    return _Paths(x, inputs, news, episodes.outcomes.action)


def _along(answer: BracketAnswer, paths: _Paths) -> tuple[Forecast, jax.Array, jax.Array]:
    """The forecasts, and the losses and marginal costs of the reference that they make."""
    given = jax.tree.map(lambda own: jax.lax.collapse(own, 0, 2), (paths.inputs, paths.news))
    flat, shape = answer.forecast(*given), paths.actions.shape[:2]
    forecast = jax.tree.map(lambda own: own.reshape(*shape, *own.shape[1:]), flat)
    at = jnp.arange(len(paths.x)), paths.x
    actions, costs = jax.vmap(answer.choice)(*at, jax.lax.stop_gradient(forecast.slope))
    return forecast, jax.vmap(answer.plain_loss)(*at, actions), costs


def _rms(values: jax.Array) -> jax.Array:
    return jnp.maximum(jnp.sqrt(jnp.mean(values**2, (0, 1))), 1e-15)


def _scaled(answer: BracketAnswer, loop: ClosedLoop) -> tuple[BracketAnswer, PyTree]:
    """With scales from a reference that forecasts nothing, and the optimiser's state."""
    weights_key, key = jax.random.split(stream_key(Stream.ANSWER, 1))
    given = (
        answer.inputs(0, answer.scales.centres[:, None]),
        answer.news(0, jnp.zeros((len(answer.moving_shocks), 1))),
    )
    answer = answer.replace(weights=Forecaster().init(weights_key, *given, answer.directions))
    paths = _played(answer, key, _BOUND_PATHS)
    forecast, losses, costs = _along(answer, paths)
    slopes, state_slopes = loop.later_slopes(costs, forecast.slope_surprise)
    each_step, total = len(losses) ** -0.5, losses.sum(0)
    units = Forecast(
        loss=total.std() + total.mean() / 2,
        slope=_rms(slopes),
        loss_surprise=total.std() * each_step,
        slope_surprise=_rms(state_slopes) * each_step,
    )
    centres, sizes = paths.x.mean((0, 2)), paths.x.std((0, 2))
    sizes = jnp.where(sizes > 1e-4 * jnp.abs(centres), sizes, 1 + jnp.abs(centres))
    pulls = _rms(jax.vmap(answer.pulls)(jnp.arange(len(losses)), paths.x))
    scales = Scales(centres, sizes, pulls, units)
    return answer.replace(scales=scales), _optimiser().init(answer.weights)


def _optimiser() -> optax.GradientTransformation:
    schedule = optax.warmup_cosine_decay_schedule(0, _LEARNING_RATE, _CHUNK, _UPDATES)
    return optax.flatten(optax.chain(optax.clip_by_global_norm(1), optax.adam(schedule, b2=0.98)))


def _misfit(weights: PyTree, answer: BracketAnswer, loop: ClosedLoop, paths: _Paths) -> jax.Array:
    """What the forecasts leave unexplained. Where they explain all, the bracket closes."""
    forecast, losses, costs = _along(answer.replace(weights=weights), paths)
    slopes = loop.later_slopes(costs, forecast.slope_surprise)[0]
    gap = loop.gain_from(slopes - forecast.slope).mean()
    to_come = jax.lax.cumsum(losses - forecast.loss_surprise, reverse=True)
    noise = jnp.mean((to_come - forecast.loss) ** 2)
    return jnp.log(gap + 1e-30) + _NOISE_WEIGHT * jnp.log(noise + 1e-30)


def _train(answer: BracketAnswer, state: PyTree, loop: ClosedLoop, first: jax.Array) -> PyTree:
    def update(number: jax.Array, now: PyTree) -> PyTree:
        weights, state = now
        key = jax.random.fold_in(stream_key(Stream.ANSWER, 2), first + number)
        paths = _played(answer.replace(weights=weights), key, _PATHS)
        gradient = jax.grad(_misfit)(weights, answer, loop, paths)
        changes, state = _optimiser().update(gradient, state)
        return optax.apply_updates(weights, changes), state

    return jax.lax.fori_loop(0, _CHUNK, update, (answer.weights, state))


def _gaps(answer: BracketAnswer, loop: ClosedLoop, block: jax.Array) -> jax.Array:
    paths = _played(answer, jax.random.fold_in(stream_key(Stream.ANSWER, 3), block), _BOUND_PATHS)
    forecast, _, costs = _along(answer, paths)
    misses = paths.actions - jax.vmap(answer.linear.action)(jnp.arange(len(paths.x)), paths.x)
    return foresight.gaps(
        answer, loop, misses, paths.actions, costs, forecast.slope_surprise, _ROUNDS
    )


def blank_answer(dynamics: Dynamics, convex: ConvexGame) -> BracketAnswer:
    """With no weights, and scales of 1."""
    linear, spreads, loop, loadings = convex
    own_shocks = linear.curvature @ loop.gains @ loadings
    lengths = np.linalg.norm(own_shocks, axis=-1, keepdims=True)
    directions = np.sign(loop.pushes.sum(0).T)
    actions, ones = (np.ones(size) for size in directions.shape)
    return BracketAnswer(
        dynamics=dynamics,
        linear=linear,
        spreads=spreads,
        moving_shocks=np.asarray(loadings.any((0, 1))),
        own_shocks=own_shocks / np.where(lengths, lengths, 1),
        directions=directions,
        scales=Scales(0 * ones, ones, np.ones((len(actions), 2)), Forecast(1, actions, 1, ones)),
        weights=None,
    )


class BracketSolver:
    def __init__(self, ready: PreparedGame, convex: ConvexGame, workshop: Workshop) -> None:
        self._workshop, self._loop = workshop, as_float32(convex.loop)
        self._blank = as_float32(blank_answer(ready.dynamics, convex))
        actions, variables = self._blank.directions.shape
        size = 1 + (actions > 1) * actions / 2 + variables / 20 + (variables / 40) ** 2
        self.seconds = _UPDATES * _PATHS * ready.game.steps * size * _SECONDS
        self._surveyor = Surveyor(list(ready.baselines.values()), _SURVEYED_PATHS, workshop)

    def prepare(self) -> list[Prepared]:
        scaled = program(_scaled, brief=True).prepare(self._blank, self._loop)
        answer, state = jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), scaled.result)
        return [
            scaled,
            program(_train).prepare(answer, state, self._loop, np.int32(0)),
            program(_gaps).prepare(answer, self._loop, np.int32(0)),
            self._surveyor.prepare(answer),
        ]

    def solve(self) -> NumericalAnswer | NoAnswer:
        self.prepare()
        answer, state = program(_scaled, brief=True)(self._blank, self._loop)
        for first in np.arange(0, _UPDATES, _CHUNK, dtype=np.int32):
            self._workshop.show(first / _UPDATES, "training its reference")
            weights, state = program(_train)(answer, state, self._loop, first)
            answer = answer.replace(weights=jax.block_until_ready(weights))
        self._workshop.show(1, "bounding the optimum")
        blocks = np.arange(_BOUND_BLOCKS, dtype=np.int32)
        gaps = np.concatenate([program(_gaps)(answer, self._loop, n) for n in blocks], dtype=float)
        above = max(gaps.mean(), 0) + STANDARD_ERRORS * standard_error(gaps)
        played = self._surveyor.play(answer := jax.device_get(answer))
        regrets, losses = self._surveyor.regrets(answer, played), played.losses
        noise = STANDARD_ERRORS * standard_error(losses)
        rounds = int(np.nan_to_num(min((3 * noise / max(above, 1e-30)) ** 2, _MOST_ROUNDS))) + 1
        losses = np.append(losses, self._surveyor.play(answer, rounds=range(1, 1 + rounds)).losses)
        value, error = (
            played.ceiling - losses.mean(),
            above + STANDARD_ERRORS * standard_error(losses),
        )
        return if_trusted(answer.replace(value=np.asarray(value), error=np.asarray(error)), regrets)
