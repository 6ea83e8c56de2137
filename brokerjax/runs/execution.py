"""Carrying out points: all that is unfinished in them, batch by batch."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec

from brokerjax import user_code
from brokerjax.config.loading import code_of, flat_keys
from brokerjax.errors import InputError
from brokerjax.logs.loading import load_log
from brokerjax.runs.assembly import policy_template, schedule_of, task_of
from brokerjax.runs.batches import Run, plan
from brokerjax.runs.diagnosis import kept_diagnosis, needs_diagnosis
from brokerjax.runs.hardware import Hardware, announced_hardware
from brokerjax.runs.point import OpenFolder, record_failure
from brokerjax.runs.progress import announce
from brokerjax.runs.starts import check_start
from brokerjax.runs.trainer import BatchTrainer, OpenRun
from brokerjax.store.files import exclusive
from brokerjax.store.folder import RunPlan


def _settled(point: RunPlan) -> set[int]:
    """Seeds that an earlier release scored are scored again before others join their mean."""
    finished = point.folder.finished_seeds()
    if finished >= set(point.config.seeds):
        return finished
    return finished - {s for s, run in point.folder.results().items() if "scored_in_format" in run}


def _unfinished(runs: Sequence[Run]) -> list[Run]:
    # Results are written only after a whole batch is trained and stored. So dropping finished
    # runs never changes the company in which another run trains after a crash.
    finished = {point: _settled(point) for point in {run.point for run in runs}}
    return [run for run in runs if run.seed not in finished[run.point]]


def _train_batch(runs: list[Run], width: int, label: str, hardware: Hardware) -> None:
    # A folder keeps the engine that it began with, whatever device or company it resumes in.
    engines = {
        point: point.folder.engine() or hardware.engine(point.config, width)
        for point in dict.fromkeys(run.point for run in runs)
    }
    opened = {p: OpenFolder(p, schedule_of(p.config, hardware, e)) for p, e in engines.items()}
    for engine in dict.fromkeys(engines.values()):
        own = [OpenRun(opened[point], seed) for point, seed in runs if engines[point] == engine]
        BatchTrainer(own, width - len(runs) + len(own), hardware).run(label)


def _check(point: RunPlan, hardware: Hardware) -> None:
    """Raise `InputError` if the point cannot be trained here."""
    point.folder.refuse_other_code(code_of(point.config))
    user_code.named_by_user(code_of(point.config))
    check_start(point, task_of(point.config))
    hardware.training_batch(point.config)
    if code_of(point.config) or flat_keys(point.config).get("agent.optimiser", "adam") != "adam":
        policy_template(point.config)  # which tries out their networks and optimiser
    if loaded := load_log(point.config):
        point.folder.refuse_other_log(loaded.description)


def _hardware_for(points: Sequence[RunPlan]) -> Hardware:
    if any(p.config.logging.tensorboard for p in points) and not find_spec("tensorboardX"):
        raise InputError("logging.tensorboard needs the `tensorboard` extra. Install it first.")
    return announced_hardware(points[0].config)


def _locked(points: Sequence[RunPlan]) -> ExitStack:
    with ExitStack() as locks:
        for point in dict.fromkeys(points):
            locks.enter_context(exclusive(point.path))
        return locks.pop_all()


def _in_batches(
    points: Sequence[RunPlan], hardware: Hardware, train: Callable[[list[Run], int, str], None]
) -> None:
    batches = [
        (batch, len(group.batches[0]))
        for group in plan(points, hardware)
        for batch in group.batches
    ]
    for number, (batch, width) in enumerate(batches, start=1):
        if runs := _unfinished(batch):
            label = f"Batch {number}/{len(batches)}" if len(batches) > 1 else "Training"
            with hardware.in_use():
                train(runs, width if len(runs) == len(batch) else len(runs), label)


def execute_alone(point: RunPlan) -> None:
    """Finish one point. Any error is the caller's."""
    hardware = _hardware_for([point])
    _check(point, hardware)
    with exclusive(point.path):
        point = RunPlan(point.folder.admit(point.config), point.path)
        if point.is_finished():
            announce(f"{point.path} is already finished.")
        _in_batches([point], hardware, partial(_train_batch, hardware=hardware))


def execute_all(points: Sequence[RunPlan], diagnose: bool = False) -> None:
    """Finish many points. One that fails is marked so in its folder, and the rest go on."""
    hardware = _hardware_for(points)

    def fail(point: RunPlan, error: Exception) -> None:
        announce(f"{point.path.name} failed: {error}")
        record_failure(point, error, hardware)

    def train(runs: list[Run], width: int, label: str) -> None:
        with _locked([run.point for run in runs]):
            try:
                _train_batch(runs, width, label, hardware)
            except OSError:
                raise  # a full disk would fail every later point too
            except Exception as error:
                for point in dict.fromkeys(run.point for run in _unfinished(runs)):
                    fail(point, error)

    sound = []
    for point in points:
        try:
            _check(point, hardware)
            sound.append(point)
        except InputError as error:
            if not point.is_finished():
                with exclusive(point.path):
                    fail(point, error)
    _in_batches(sound, hardware, train)
    for point in sound:
        if diagnose and needs_diagnosis(point):
            kept_diagnosis(point.folder)
