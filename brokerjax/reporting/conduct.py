"""The report's figures of how a run's policies play. These need simulating."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import jax
import numpy as np
from matplotlib.figure import Figure

from brokerjax.compute.programs import program
from brokerjax.evaluation.paths import Paths, score_paths
from brokerjax.evaluation.profile import Profile, effective_gains, gain_names, record_profile
from brokerjax.exact.answers import LinearAnswer
from brokerjax.exact.solution import Problem
from brokerjax.game.base import Game
from brokerjax.pytrees import as_float32
from brokerjax.reporting import figures
from brokerjax.reporting.tables import best_baseline, rule_label
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.randomness import Stream, stream_key
from brokerjax.runs.games import prepared
from brokerjax.runs.judging import judging_config
from brokerjax.runs.saved import saved_policies
from brokerjax.settings import PyTree, Record
from brokerjax.store.files import plain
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


def _validated(count: int, problem: Problem, policy: Policy, seed: jax.Array) -> PyTree:
    scores = score_paths(problem, policy, Paths(stream_key(Stream.VALIDATION, seed), count, 64))
    return {name: scores[name].mean() for name in scores.keys() & {"payoff", "regret"}}


def rules_on_curve_paths(folder: RunFolder) -> dict[str, Record]:
    """Each rule's mean payoff, and any regret, on the paths of the run's learning curve."""
    config = judging_config(folder, {})
    game, evaluation = prepared(config.game), config.evaluation
    means, seed = program(_validated, evaluation.validation_paths, brief=True), evaluation.seed
    return {
        rule_label(name): plain(means(game.problem, as_float32(rule), np.uint32(seed)))
        for name, rule in game.rules.items()
    }


def conduct_plots(folder: RunFolder) -> Iterator[Plot]:
    config = judging_config(folder, {})
    game, seed = config.game, np.uint32(config.evaluation.seed)
    metrics, problem = folder.metrics(), prepared(game).problem
    problem = problem._replace(answer=None) if metrics["answer_withheld"] else problem

    def watch(policy: Policy) -> Profile:
        return jax.device_get(
            program(record_profile, brief=True)(problem, as_float32(policy), seed)
        )

    seeds = [watch(policy) for policy in islice(saved_policies(folder, game).values(), MOST_SEEDS)]
    players = {"first seed": seeds[0]}
    rival = "reference" if "reference" in prepared(game).rules else best_baseline(metrics)
    if rival is not None:
        players[rule_label(rival)] = watch(prepared(game).rules[rival])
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
    yield Plot(
        "sample-paths", "Sample paths", figure, "The first three test paths, in one colour each."
    )
    if problem.answer is not None:
        losses = np.stack([seed.regrets.mean(1) for seed in seeds])
        figure = figures.loss_over_time(np.arange(game.steps) * game.dt, losses)
        caption = f"The median and range over {len(seeds)} seeds, on {paths}."
        yield Plot("loss-over-time", "Where the loss arises", figure, caption)
