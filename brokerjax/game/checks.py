"""Telling a game's author what is wrong with it, before anything is compiled."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from brokerjax.errors import InputError
from brokerjax.game.actions import bounds_of
from brokerjax.game.base import Game
from brokerjax.pytrees import as_float32
from brokerjax.settings import PyTree

_REQUIRED = ("state_names", "action_names", "shocks", "action_scale")


def _are_names(names: object) -> bool:
    if not isinstance(names, list | tuple):
        return False
    return all(isinstance(name, str) for name in names) and len(set(names)) == len(names)


def _are_sizes(values: ArrayLike, count: int) -> bool:
    sizes = np.broadcast_to(np.asarray(values, float), (count,))
    return bool((np.isfinite(sizes) & (sizes > 0)).all())


def _are_ordered(game: Game) -> bool:
    bounds = bounds_of(game, np)
    return bounds is None or bool((bounds.low < bounds.high).all())


def _check_variables(game: Game) -> None:
    """Refuse class variables that are missing or malformed."""
    if missing := [name for name in _REQUIRED if not hasattr(game, name)]:
        raise InputError(f"{game.name} does not set {' or '.join(missing)}.")
    states, actions = game.state_names, game.action_names
    rules: dict[str, tuple[Callable[[], object], str]] = {
        "state_names": (
            lambda: _are_names(states) and states and not {"time", "dt"} & set(states),
            "a tuple of distinct names, other than time and dt",
        ),
        "action_names": (lambda: _are_names(actions) and actions, "a tuple of distinct names"),
        "shocks": (lambda: type(game.shocks) is int and game.shocks >= 0, "a whole number"),
        "action_scale": (
            lambda: _are_sizes(game.action_scale, len(actions)),
            "a positive number, or one for each action",
        ),
        "action_bounds": (lambda: _are_ordered(game), "(low, high), with low below high"),
        "hidden_names": (
            lambda: _are_names(game.hidden_names) and set(game.hidden_names) <= set(states),
            "a tuple of some of state_names",
        ),
        "state_scales": (
            lambda: game.state_scales is None or _are_sizes(game.state_scales, len(states)),
            "a positive number for each state variable",
        ),
        "baselines": (
            lambda: _are_names(game.baselines) and "reference" not in game.baselines,
            "a tuple of the names of its methods, other than reference",
        ),
    }
    for name, (holds, expected) in rules.items():
        try:
            is_sound = holds()
        except (TypeError, ValueError, IndexError):
            is_sound = False
        if not is_sound:
            raise InputError(f"{game.name}.{name} is {getattr(game, name)!r}, not {expected}.")


def check_method(game: Game, method: str, arguments: PyTree, **results: tuple[int, ...]) -> None:
    """Trace one method. `results` names each thing that it should return, with its shape."""

    def traced(game: Game, *arguments: PyTree) -> list[jax.Array] | None:
        found = getattr(game, method)(*arguments)
        if found is None:
            return None
        is_several = len(results) > 1 and isinstance(found, list | tuple)
        return [jnp.asarray(part, float) for part in (found if is_several else [found])]

    where = f"{game.name}.{method}"
    try:
        parts = jax.eval_shape(traced, as_float32(game), *arguments)
    except NotImplementedError:
        raise InputError(f"{game.name} has no {method} method.") from None
    except jax.errors.JAXTypeError as error:
        raise InputError(
            f"JAX cannot trace {where}: {str(error).splitlines()[0]} Use jax.numpy in place of "
            "numpy and math, and jnp.where in place of `if`. Float fields are traced too."
        ) from error
    except Exception as error:
        raise InputError(f"{where} raised {error!r}.") from error
    if parts is None and method == "profit":
        return
    if parts is None or len(parts) != len(results):
        raise InputError(f"{where} should return {' and '.join(results)}.")
    for part, (name, shape) in zip(parts, results.items(), strict=True):
        if part.shape != shape:
            raise InputError(f"{where} returns {name} of shape {part.shape}, not {shape}.")


def examples(game: Game) -> tuple[np.ndarray, ...]:
    """A time, a state, an action and a shock."""
    shapes = ((), len(game.state_names), len(game.action_names), game.shocks)
    return tuple(np.zeros(shape, np.float32) for shape in shapes)


def check_game(game: Game) -> None:
    _check_variables(game)
    time, state, action, _ = everything = examples(game)
    check_method(game, "start", (), state=state.shape)
    check_method(game, "step", everything, state=state.shape, reward=())
    check_method(game, "final_reward", (state,), reward=())
    check_method(game, "profit", everything, profit=())
    for name in game.baselines:
        check_method(game, name, (time, state), action=action.shape)
