"""Checking keys against a schema, with one message that names the cause."""

import difflib
from collections.abc import Iterable, Mapping
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from brokerjax.errors import InputError

Model = TypeVar("Model", bound=BaseModel)


def suggestion(word: str, known: Iterable[str]) -> str:
    """The nearest known word as a hint, preferring one with the same last part."""
    known, last = list(known), word.rpartition(".")[2]
    nearest = [key for key in known if key.rpartition(".")[2] == last]
    nearest = nearest or difflib.get_close_matches(word, known, n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def _explain(error: ErrorDetails, schema: type[BaseModel], section: tuple[str, ...]) -> str:
    key = ".".join(map(str, (*section, *error["loc"])))
    if error["type"] == "missing":
        return f"{key} has no default. Set it."
    if error["type"] == "extra_forbidden":
        return f"Unknown key {key}.{suggestion(key, schema.model_fields)}"
    reason = error["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
    if isinstance(error["input"], dict):  # a rule that spans several keys
        return f"{key}: {reason}." if key else f"{reason}."
    return f"{key}={error['input']!r}: {reason}."


def validate(schema: type[Model], content: Mapping[str, object], *section: str) -> Model:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        raise InputError(_explain(error.errors()[0], schema, section)) from None
