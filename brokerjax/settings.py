"""The base of every config section.

A field's type marks how compiled code sees it. Floats are *traced*: they are data, so many
values share one compilation. Everything else is *static* and fixes shapes or structure.
Nothing here imports JAX, so a bad config is refused at once.
"""

from collections.abc import Callable
from typing import Annotated, Any, Self, TypeAlias

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_serializer,
    model_validator,
)

PyTree: TypeAlias = Any  # arrays in any nesting that JAX can flatten
Record: TypeAlias = dict[str, Any]  # a JSON object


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


def one_of_or_code(*names: str) -> AfterValidator:
    def check(value: str) -> str:
        if value not in names and ":" not in value:
            raise ValueError(f"should be {', '.join(names)} or your own MODULE:NAME")
        return value

    return AfterValidator(check)


class Settings(BaseModel):
    """An immutable, validated group of config keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True, defer_build=True
    )


class Traced(Settings):
    """A section that crosses into compiled code, as a pytree whose leaves are its floats."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        super().__pydantic_init_subclass__(**options)
        traced_sections.append(cls)
        for register in on_new_traced_section:
            register(cls)

    @model_validator(mode="after")
    def _hashable(self) -> Self:
        vars(self).update({key: _frozen(value) for key, value in self})
        return self

    @field_serializer("*")
    def _as_it_is(self, value: Any) -> Any:  # a field that was declared a list now holds a tuple
        return value


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


# JAX may be imported before or after a section is defined, so `pytrees` reads both.
traced_sections: list[type[Traced]] = []
on_new_traced_section: list[Callable[[type[Traced]], None]] = []
