"""Declaring an operation: the decorator, and the types of a request's fields.

    @operation("defects.note")
    def note_defect(settings: Settings, id: Id, text: Words, by: Name = "operator") -> Defect:

The parameters after `settings` are the request's fields, the docstring's first line is the summary,
and the return type is the response. Only a request is validated against these types: a command
has checked its own flags, and calls the function directly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    PlainValidator,
    StringConstraints,
    WithJsonSchema,
)
from pydantic.alias_generators import to_camel

from oko.labels import PRIORITIES
from oko.refusals import Refusal
from oko.text import storable
from oko.times import typed_time
from oko_api.filters import Filters

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., object])

DECLARED: dict[str, Callable[..., Any]] = {}


def operation(name: str) -> Callable[[Function], Function]:
    """Declares the function as the operation of that name, and leaves it unchanged."""

    def declare(function: Function) -> Function:
        DECLARED[name] = function
        return function

    return declare


def one_of(*values: str) -> GetPydanticSchema:
    """Limits a text field to the values, while type checkers still see a `str`."""
    return GetPydanticSchema(lambda _, handler: handler(Literal[values]))


def _storable(value: object) -> object:
    return storable(value.replace("\r\n", "\n")) if isinstance(value, str) else value


def _time(value: object) -> datetime:
    try:
        return typed_time(str(value))
    except Refusal as refusal:
        raise ValueError(storable(str(refusal))) from None


def _one_line(value: str) -> str:
    return " ".join(value.split())


Words = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1), BeforeValidator(_storable)
]
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=300),
    BeforeValidator(_storable),
    AfterValidator(_one_line),
]
Id = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=1100),
    BeforeValidator(_storable),
]
Ids = Annotated[tuple[Id, ...], Field(min_length=1)]
Time = Annotated[
    datetime,
    PlainValidator(_time),
    WithJsonSchema({"type": "string", "examples": ["7d", "2026-01-31", "2026-01-31T08:00:00Z"]}),
]
Count = Annotated[int, Field(ge=1, le=10**9)]
Offset = Annotated[int, Field(ge=0, le=10**9)]
Serial = Annotated[int, Field(ge=0, le=10**15)]
Dollars = Annotated[float, Field(ge=0, le=10**9)]
Hours = Annotated[float, Field(ge=0, le=876_000)]
Priority = Annotated[str, one_of(*PRIORITIES)]

LOCAL = object()
Local = Annotated[T, LOCAL]
"""A parameter that only a command can give, such as a path on its machine. It is no field."""


class Request(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", frozen=True, allow_inf_nan=False
    )


@dataclass(frozen=True)
class FilterFields:
    """Marks a `Filters` parameter. The named ones of its fields stand in the request itself."""

    names: tuple[str, ...]


FILTER_FIELDS: dict[str, tuple[Any, object]] = {
    "session": (Id | None, None),
    "product": (Id | None, None),
    "since": (Time | None, None),
    "until": (Time | None, None),
    "runtime": (Id | None, None),
    "model": (Id | None, None),
    "offset": (Offset, 0),
}
ListFilters = Annotated[Filters, FilterFields((*FILTER_FIELDS,))]
TotalFilters = Annotated[
    Filters, FilterFields(("session", "product", "since", "until", "runtime", "model"))
]
PassFilters = Annotated[Filters, FilterFields(("session", "product", "since"))]
ProductFilters = Annotated[Filters, FilterFields(("product", "offset"))]
