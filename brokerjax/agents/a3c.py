"""Advantage actor-critic (Mnih et al. 2016, arXiv:1602.01783), in step and out of step."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from brokerjax.agents.base import Progress, Report
from brokerjax.agents.minibatches import deal_steps, gradients_on
from brokerjax.agents.on_policy import OnPolicy
from brokerjax.agents.optimiser import Learner, apply_gradients
from brokerjax.agents.settings.on_policy import A2CSettings, A3CSettings
from brokerjax.networks.weights import Weights
from brokerjax.rollout.simulator import Simulator


class A2C(OnPolicy):
    """One RMSProp step along the policy gradient of each batch, with bootstrapped advantages."""

    settings: A2CSettings


class A3CState(NamedTuple):
    learner: Learner
    scheduled_log_std: jax.Array
    copies: Weights  # each worker's weights, from just after it last applied a gradient


class A3C(OnPolicy):
    """Workers take turns, not threads, so every gradient is exactly `workers` − 1 steps stale."""

    settings: A3CSettings

    def holding(self, weights: Weights) -> A3CState:
        learner, log_std = super().holding(weights)
        copies = jax.tree.map(lambda w: jnp.stack([w] * self.settings.workers), learner.weights)
        return A3CState(learner, log_std, copies)

    def update(
        self, state: A3CState, simulator: Simulator, key: jax.Array, progress: Progress
    ) -> tuple[A3CState, Report]:
        s, log_std = self.settings, self.scheduled_log_std(progress)

        def work(weights: Weights, key: jax.Array) -> tuple[Weights, Report]:
            *play_keys, deal_key = jax.random.split(key, 3)
            batch, report = self.collect(weights, progress, simulator, *play_keys)
            (numbers,) = deal_steps(deal_key, s.passes, len(batch.actions))
            gradients, metrics = gradients_on(numbers, partial(self.loss, log_std), weights, batch)
            return gradients, report._replace(metrics=metrics | report.metrics)

        def apply_and_fetch(learner: Learner, gradients: Weights) -> tuple[Learner, Weights]:
            learner = apply_gradients(learner, gradients, s, self.rates(progress))
            return learner, learner.weights

        gradients, reports = jax.vmap(work)(state.copies, jax.random.split(key, s.workers))
        learner, copies = jax.lax.scan(apply_and_fetch, state.learner, gradients)
        trades = jax.tree.map(lambda leaf: jnp.concatenate(leaf, -1), reports.trades)
        metrics = jax.tree.map(jnp.mean, reports.metrics)
        return A3CState(learner, log_std, copies), Report(metrics, trades)
