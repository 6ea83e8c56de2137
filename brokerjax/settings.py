"""The base of every config section.

A field's type marks how compiled code sees it. Floats are *traced*: they are data, so many
values share one compilation. Everything else is *static* and fixes shapes or structure.
Nothing here imports JAX, so a bad config is refused at once.
"""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def _not_a_flag(value: Any) -> Any:
    # YAML reads `yes` and `on` as true, which pydantic would take for 1.
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Real = Annotated[float, BeforeValidator(_not_a_flag)]
Positive = Annotated[Real, Field(gt=0)]
NonNegative = Annotated[Real, Field(ge=0)]
Share = Annotated[Real, Field(ge=0, le=1)]
Whole = Annotated[int, BeforeValidator(_not_a_flag)]
Count = Annotated[Whole, Field(ge=1)]
Seed = Annotated[Whole, Field(ge=0, lt=2**32)]


class Settings(BaseModel):
    """An immutable, validated group of config keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True, defer_build=True
    )
