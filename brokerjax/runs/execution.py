"""Carrying out plans: each is checked, batched, fitted to memory and trained, in that order."""

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from typing import NamedTuple

from brokerjax import user_code
from brokerjax.config.building import code_of
from brokerjax.config.schema import Config
from brokerjax.errors import InputError
from brokerjax.pytrees import shapes_of
from brokerjax.rollout.policy import Policy
from brokerjax.runs import batches
from brokerjax.runs.batches import Run
from brokerjax.runs.diagnosis import kept_diagnosis, needs_diagnosis
from brokerjax.runs.fingerprints import notice_edits, refuse_other_game
from brokerjax.runs.hardware import Hardware, announced_hardware
from brokerjax.runs.point import OpenFolder, Point, record_failure
from brokerjax.runs.progress import announce, progress_bar
from brokerjax.runs.records import tested_rules
from brokerjax.runs.scoring import prepare_scoring
from brokerjax.runs.trainer import BatchTrainer
from brokerjax.store.files import exclusive
from brokerjax.store.folder import RunPlan
from brokerjax.training.batch import BatchLoop

OnError = Callable[[RunPlan, Exception], None]


class Batch(NamedTuple):
    label: str
    runs: list[tuple[Point, int]]  # each with its seed
    loop: BatchLoop  # which may yet prove too wide for the memory


def _unfinished(runs: Sequence[Run]) -> list[Run]:
    # Results are written only after a whole batch is trained and stored. So dropping finished
    # runs never changes the company in which another run trains after a crash.
    settled = {plan: plan.settled_seeds() for plan in {run.plan for run in runs}}
    return [run for run in runs if run.seed not in settled[run.plan]]


def _checked(runs: Sequence[Run], on_error: OnError) -> list[tuple[Point, int]]:
    points = {}
    for plan in dict.fromkeys(run.plan for run in runs):
        try:
            points[plan] = Point.checked(plan)
        except InputError as error:
            on_error(plan, error)
    return [(points[plan], seed) for plan, seed in runs if plan in points]


def planned(plans: Sequence[RunPlan], hardware: Hardware, on_error: OnError) -> Iterator[Batch]:
    """All that is unfinished. Each point is checked when its turn comes."""
    groups = [batches.in_batches(group, hardware) for group in batches.by_shape(plans)]
    every = [(batch, len(group[0])) for group in groups for batch in group]
    for number, (batch, usual_width) in enumerate(every, start=1):
        alike: dict[Hashable, list[tuple[Point, int]]] = {}
        for point, seed in _checked(_unfinished(batch), on_error):
            alike.setdefault((shapes_of(point.task), point.folder.engine()), []).append(
                (point, seed)
            )
        for runs in alike.values():
            # A shorter last batch is padded, so that it is not compiled again.
            point, width = runs[0][0], usual_width if len(runs) == len(batch) else len(runs)
            # A folder keeps the engine that it began with, wherever it resumes.
            engine = point.folder.engine() or batches.usual_engine(point.config, width, hardware)
            label = f"Batch {number}/{len(every)}" if len(every) > 1 else "Training"
            yield Batch(label, runs, batches.loop_for(point.config, width, engine, hardware))


def _refuse_peeking(config: Config, policy: Policy) -> None:
    hidden = [name for name in policy.observation_names if name in config.game.hidden_names]
    if hidden and not config.agent.uses_reference:
        raise InputError(
            f"The policy of {config.agent.name} observes {hidden[0]}, which {config.game.name} "
            "hides from learners. Leave it out, or give the agent `uses_reference`."
        )


def _train(batch: Batch, hardware: Hardware, on_error: OnError) -> None:
    (label, waiting, loop), began, first = batch, time.perf_counter(), batch.runs[0][0]
    with progress_bar(label, loop.schedule.updates) as show:
        show(0, "compiling")
        while runs := waiting:
            taken, refused = len(runs), dict[Point, Exception]()
            try:
                shapes = loop.prepare(first.task, first.log and first.log.log).result
                _refuse_peeking(first.config, shapes.best_policy)
                judges = [point.judge for point, _ in runs]
                prepare_scoring(shapes.best_policy, judges, first.config, hardware)
                loop = batches.within_memory(loop, first, hardware)
                runs, taken, opened = runs[: loop.width], loop.width, {}
                with ExitStack() as locks:
                    for point in dict.fromkeys(point for point, _ in runs):
                        try:
                            rules = tested_rules(point.judge, point.config, hardware)
                        except InputError as error:
                            refused[point] = error
                        else:
                            locks.enter_context(exclusive(point.folder.path))
                            opened[point] = OpenFolder(point, loop.schedule, rules)
                    if sound := [(opened[point], seed) for point, seed in runs if point in opened]:
                        BatchTrainer(sound, loop, hardware).run(show, began)
            except OSError:
                raise  # a full disk would fail every later point too
            except Exception as error:
                left = {run.plan for run in _unfinished([Run(p.plan, seed) for p, seed in runs])}
                refused = {point: error for point, _ in runs if point.plan in left} | refused
            for point, cause in refused.items():
                on_error(point.plan, cause)
            waiting, began = waiting[taken:], time.perf_counter()


def refuse_other_code(plans: Sequence[RunPlan]) -> None:
    """Users' code must be what each folder began with. This imports it."""
    for plan in plans:
        plan.folder.refuse_other_code(code_of(plan.config))
    user_code.named_by_user(code := dict.fromkeys(n for p in plans for n in code_of(p.config)))
    notice_edits((plan.config.game for plan in plans), code)
    for plan in plans:
        refuse_other_game(plan.folder, plan.config.game)


def _admitted(plans: Sequence[RunPlan]) -> Hardware:
    """Refuse what can be refused before anything is solved."""
    if any(p.config.logging.tensorboard for p in plans) and not find_spec("tensorboardX"):
        raise InputError("logging.tensorboard needs the `tensorboard` extra. Install it first.")
    hardware = announced_hardware(plans[0].config)
    refuse_other_code(plans)
    config = plans[0].config
    if config.training.steps not in (None, steps := config.training_game.steps):
        announce(f"training.steps does not suit {config.game.name}, which trains on {steps}.")

    return hardware


def execute_alone(plan: RunPlan) -> None:
    """Finish one plan. Any error is the caller's."""

    def on_error(_: RunPlan, error: Exception) -> None:
        raise error

    hardware = _admitted([plan])
    plan.clear_failure()
    if plan.path.exists():
        with exclusive(plan.path):  # another process is reported now, not after compiling
            if plan.is_finished():
                announce(f"{plan.path} is already finished.")
    with hardware.in_use():
        for batch in planned([plan], hardware, on_error):
            _train(batch, hardware, on_error)


def execute_all(plans: Sequence[RunPlan], diagnose: bool = False) -> None:
    """Finish many plans. One that fails is marked so in its folder, and the rest go on."""
    hardware = _admitted(plans)

    def on_error(plan: RunPlan, error: Exception) -> None:
        announce(f"{plan.path.name} failed: {error}")
        with exclusive(plan.path):
            record_failure(plan, error, hardware)

    with hardware.in_use():
        for batch in planned(plans, hardware, on_error):
            _train(batch, hardware, on_error)

    for plan in plans:
        if diagnose and needs_diagnosis(plan):
            kept_diagnosis(plan.folder)
