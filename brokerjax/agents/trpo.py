"""Trust region policy optimisation (Schulman et al. 2015, arXiv:1502.05477)."""

from collections.abc import Callable

import distrax
import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

from brokerjax.agents.base import Metrics, Progress
from brokerjax.agents.minibatches import Mean, descend
from brokerjax.agents.on_policy import Batch, OnPolicy
from brokerjax.agents.optimiser import Learner, annealing
from brokerjax.agents.settings.on_policy import TRPOSettings
from brokerjax.networks.weights import Weights

_BACKTRACKS = 10
_SHRINK = 0.7
Scalar = Callable[[jax.Array], jax.Array]


def trust_region_step(
    loss: Scalar, kl: Scalar, start: jax.Array, max_kl: jax.Array, damping: float, iterations: int
) -> jax.Array:
    """The longest step along the natural gradient that lowers `loss` within `max_kl`, or none."""
    before, gradient = jax.value_and_grad(loss)(start)
    _, fisher = jax.linearize(jax.grad(kl), start)

    def curvature(vector: jax.Array) -> jax.Array:
        return fisher(vector) + damping * vector

    direction, _ = jax.scipy.sparse.linalg.cg(curvature, -gradient, maxiter=iterations)
    full_step = direction * jnp.sqrt(2 * max_kl / ((direction * -gradient).sum() + 1e-20))

    def is_refused(tries: jax.Array) -> jax.Array:
        point = start + _SHRINK**tries * full_step
        return (tries < _BACKTRACKS) & ~((loss(point) < before) & (kl(point) <= max_kl))

    # The verdict is carried: vmap computes a loop's test twice, and if rounding makes the two
    # disagree, the loop never ends.
    tries, _ = jax.lax.while_loop(
        lambda search: search[1],
        lambda search: (search[0] + 1, is_refused(search[0] + 1)),
        (jnp.array(-1), jnp.array(True)),
    )
    return jnp.where(tries < _BACKTRACKS, start + _SHRINK**tries * full_step, start)


class TRPO(OnPolicy):
    settings: TRPOSettings

    def objective(
        self, log_ratio: jax.Array, batch: Batch, mean: Mean
    ) -> tuple[jax.Array, Metrics]:
        return mean(jnp.exp(log_ratio) * batch.advantages), {}

    def learn(
        self, learner: Learner, log_std: jax.Array, batch: Batch, key: jax.Array, progress: Progress
    ) -> tuple[Learner, Metrics]:
        s, (start, unravel) = self.settings, ravel_pytree(learner.weights.of_actor)

        def law(point: jax.Array) -> distrax.Distribution:
            policy = self.with_weights(unravel(point), log_std)
            return policy.distribution.law(policy.propose(batch.features)[1])

        played = law(start)

        def actor_loss(point: jax.Array) -> tuple[jax.Array, Metrics]:
            return self.actor_loss(self.with_weights(unravel(point), log_std), batch, jnp.mean)

        def kl(point: jax.Array) -> jax.Array:
            return jnp.mean(played.kl_divergence(law(point)))

        def critic_loss(weights: Weights, batch: Batch, mean: Mean) -> tuple[jax.Array, Metrics]:
            return self.critic_loss(self.with_weights(weights, log_std), batch, mean)

        max_kl = s.max_kl * annealing(s, progress) * (progress.update >= s.critic_warmup_updates)
        point = trust_region_step(
            lambda p: actor_loss(p)[0], kl, start, max_kl, s.damping, s.conjugate_gradient_steps
        )
        learner, metrics = descend(learner, critic_loss, batch, key, s, self.rates(progress))
        learner = learner._replace(weights=learner.weights | unravel(point))
        return learner, metrics | actor_loss(point)[1] | {"kl": kl(point)}
