"""The report's figures of how a run's policies play. These need simulating."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import jax
import numpy as np
from matplotlib.figure import Figure

from brokerjax.compute.programs import program
from brokerjax.config.schema import Config
from brokerjax.evaluation.paths import Paths, score_paths
from brokerjax.evaluation.profile import (
    Profile,
    actions_in,
    effective_gains,
    gain_names,
    record_profile,
    telling_variables,
)
from brokerjax.exact.answers import LinearAnswer
from brokerjax.exact.solution import Problem
from brokerjax.game.base import Game
from brokerjax.pytrees import as_float32
from brokerjax.reporting import figures, maps
from brokerjax.reporting.tables import best_baseline, has_answer, rule_label
from brokerjax.rollout.policy import Policy
from brokerjax.rollout.randomness import Stream, stream_key
from brokerjax.runs.judge import Judge, judge_of
from brokerjax.runs.judging import judging_config
from brokerjax.runs.saved import saved_policies
from brokerjax.settings import PyTree, Record
from brokerjax.store.files import plain
from brokerjax.store.folder import RunFolder

MOST_SEEDS = 10
_MOST_PANELS = 5
_MAP_POINTS = 120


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


def _judge(folder: RunFolder) -> tuple[Config, Judge]:
    """With the answer key only if the results have it."""
    is_solved = has_answer(folder.metrics())
    config = judging_config(folder, {} if is_solved else {"evaluation.answer": "none"})
    return config, judge_of(config)


def rules_on_curve_paths(folder: RunFolder) -> dict[str, Record]:
    """Each rule's mean payoff, and any regret, on the paths of the run's learning curve."""
    (config, judge), metrics = _judge(folder), folder.metrics()
    means = program(_validated, config.evaluation.validation_paths, brief=True)
    seed = np.uint32(config.evaluation.seed)
    return {
        rule_label(name, metrics): plain(means(judge.problem, as_float32(rule), seed))
        for name, rule in judge.rules.items()
    }


def _maps(
    judge: Judge, seed: np.uint32, players: Mapping[str, Policy], own: Profile, rivals: Profile
) -> Iterator[Plot]:
    """Over the two variables that matter most. `rivals` is the profile of the second player."""
    game, step = judge.game, judge.game.steps // 2
    if len(variables := sorted(telling_variables(rivals, step)[:2])) < 2:
        return
    names = [game.state_names[index].replace("_", " ") for index in variables]
    low, high = np.quantile(rivals.x[step, variables], [0.005, 0.995], axis=-1)
    sides = np.linspace(low - (high - low) / 10, high + (high - low) / 10, _MAP_POINTS)
    mesh, x = np.meshgrid(*sides.T), np.median(rivals.x[step], -1, keepdims=True)
    x = np.repeat(x, _MAP_POINTS**2, 1)
    x[variables] = np.reshape(mesh, (2, -1))
    act, dynamics = program(actions_in, brief=True), judge.problem.dynamics
    played = {k: act(dynamics, as_float32(p), seed, np.int32(step), x) for k, p in players.items()}
    caption = "Halfway through, with any other variables at their medians."
    for index, action in enumerate(game.action_names[:2]):
        actions = {k: np.reshape(found[:, index], mesh[0].shape) for k, found in played.items()}
        rival = next(islice(players, 1, None), None)
        figure = maps.policy_map(dict(zip(names, mesh, strict=True)), actions, action, rival)
        yield Plot(f"policy-map-{index}", f"{action}, and the no-trade band", figure, caption)
    if own.regrets is not None:
        visits = own.x[:, variables].swapaxes(0, 1).reshape(2, -1)
        figure = maps.regret_map(names, visits, own.regrets.ravel() / own.x.shape[-1])
        caption = "For the first seed, over all steps."
        yield Plot("regret-map", "In which states the regret arises", figure, caption)


def conduct_plots(folder: RunFolder) -> Iterator[Plot]:
    (config, judge), metrics = _judge(folder), folder.metrics()
    game, seed, problem = config.game, np.uint32(config.evaluation.seed), judge.problem

    def watch(policy: Policy) -> Profile:
        return jax.device_get(
            program(record_profile, brief=True)(problem, as_float32(policy), seed)
        )

    learnt = list(islice(saved_policies(folder, game).values(), MOST_SEEDS))
    seeds, rules = list(map(watch, learnt)), judge.rules
    rivals = {
        rule_label(k, metrics): rules[k]
        for k in ("reference", best_baseline(metrics))
        if k in rules
    }
    players = {"first seed": seeds[0]} | {k: watch(rule) for k, rule in islice(rivals.items(), 1)}
    paths = f"{seeds[0].x.shape[-1]} test paths"
    if isinstance(problem.answer, LinearAnswer):
        yield _gains(game, problem.answer, seeds)
    else:
        figure = figures.actions_against_state(game, players)
        yield Plot("actions", "Actions against the state", figure, f"Halfway through {paths}.")
        shown = {"first seed": learnt[0], **rivals}
        yield from _maps(judge, seed, shown, seeds[0], list(players.values())[-1])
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
