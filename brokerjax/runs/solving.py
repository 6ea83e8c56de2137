"""Working out a numerical answer once for all the runs and commands that need it."""

import hashlib
import pickle
from collections.abc import Sequence
from contextlib import ExitStack, suppress

import jax
from filelock import FileLock

from brokerjax.compute import caches
from brokerjax.compute.programs import code_digest
from brokerjax.exact.answers import NoAnswer, NumericalAnswer
from brokerjax.game.actions import action_scales
from brokerjax.pytrees import as_float32
from brokerjax.runs.fingerprints import program_digest
from brokerjax.runs.progress import progress_bar
from brokerjax.training.prepared import PreparedGame


def _solve(ready: PreparedGame, method: str, devices: Sequence[jax.Device]) -> bytes:
    from brokerjax.numerical.choice import numerical_answer

    with (
        progress_bar(f"Solving {ready.game.name}", 100) as show,
        jax.enable_x64(False),
        jax.default_device(devices[0]),
    ):
        found = numerical_answer(
            ready, method, devices, lambda done, what: show(int(100 * done), what)
        )
    return pickle.dumps(found if isinstance(found, NoAnswer) else found.replace(dynamics=None))


def solved(
    ready: PreparedGame, method: str, devices: Sequence[jax.Device]
) -> NumericalAnswer | NoAnswer:
    """From the user's cache if it is there. Its name covers all that solving reads."""
    game = ready.checked().game
    inputs = game.model_dump(), action_scales(game).tolist(), program_digest(game), game.baselines
    name = hashlib.sha256(repr((code_digest(), method, inputs)).encode()).hexdigest()
    path = caches.default_folder("answers") / name
    with ExitStack() as held:
        with suppress(OSError, NotImplementedError):  # without a lock, jobs only repeat the work
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(path.with_name(f"{name[:2]}.lock"), fallback_to_soft=False))
        if (stored := caches.read_entry(path)) is None:
            caches.write_entry(path, stored := _solve(ready, method, devices))
    found: NumericalAnswer | NoAnswer = pickle.loads(stored)
    return (
        found if isinstance(found, NoAnswer) else found.replace(dynamics=as_float32(ready.dynamics))
    )
