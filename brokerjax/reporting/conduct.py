"""The report's figures of how a run's policies play. These need simulating."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import jax
import numpy as np
from matplotlib.figure import Figure

from brokerjax.compute.programs import program
from brokerjax.evaluation.profile import Profile, effective_gains, gain_names, record_profile
from brokerjax.exact.answers import LinearAnswer
from brokerjax.game.base import Game
from brokerjax.pytrees import as_float32
from brokerjax.reporting import figures
from brokerjax.rollout.policy import Policy
from brokerjax.runs.games import prepared
from brokerjax.runs.judging import judging_config
from brokerjax.runs.saved import saved_policies
from brokerjax.store.folder import RunFolder

MOST_SEEDS = 10
_MOST_PANELS = 5


class Plot(NamedTuple):
    name: str  # of its file
    title: str
    figure: Figure
    caption: str


def _gains(game: Game, answer: LinearAnswer, seeds: list[Profile]) -> Plot:
    fits = [effective_gains(profile, answer, game) for profile in seeds]
    steps, names = fits[0][0], gain_names(game)
    learned = np.stack([gains for _, gains in fits]).reshape(len(seeds), len(steps), -1)
    optimal = answer.rule[steps, :, :-1]
    weights = np.abs(optimal * seeds[0].x[steps].std(-1)[:, None]).mean(0).ravel()
    weights *= np.isfinite(learned).any((0, 1))
    optimal = optimal.reshape(len(steps), -1)
    shown = sorted(index for index in np.argsort(-weights)[:_MOST_PANELS] if weights[index])
    figure = figures.gains(game, steps, {names[i]: (learned[..., i], optimal[:, i]) for i in shown})
    caption = "The linear rule that best fits the policy's actions at each time, on test paths."
    return Plot("gains", "Learned and optimal gains", figure, caption)


def conduct_plots(folder: RunFolder) -> Iterator[Plot]:
    config = judging_config(folder, {})
    game, seed = config.game, np.uint32(config.evaluation.seed)
    problem = prepared(game).problem

    def watch(policy: Policy) -> Profile:
        return jax.device_get(
            program(record_profile, brief=True)(problem, as_float32(policy), seed)
        )

    seeds = [watch(policy) for policy in islice(saved_policies(folder, game).values(), MOST_SEEDS)]
    players = {"first seed": seeds[0]}
    if (reference := prepared(game).rules.get("reference")) is not None:
        players["clipped reference"] = watch(reference)
    paths = f"{seeds[0].x.shape[-1]} test paths"
    if isinstance(problem.answer, LinearAnswer):
        yield _gains(game, problem.answer, seeds)
    else:
        figure = figures.actions_against_state(game, players)
        yield Plot("actions", "Actions against the state", figure, f"Halfway through {paths}.")
    if starts := np.flatnonzero(seeds[0].x[0].mean(-1)).tolist()[:_MOST_PANELS]:
        figure = figures.mean_paths(game, players, starts)
        caption = f"The median and the middle 80% of {paths}."
        yield Plot("from-the-start", "What becomes of the starting state", figure, caption)
    figure = figures.sample_paths(game, players)
    yield Plot("sample-paths", "Sample paths", figure, "The first three test paths.")
    if problem.answer is not None:
        losses = np.stack([seed.regrets.mean(1) for seed in seeds])
        figure = figures.loss_over_time(np.arange(game.steps) * game.dt, losses)
        caption = f"The median and range over {len(seeds)} seeds, on {paths}."
        yield Plot("loss-over-time", "Where the loss arises", figure, caption)
