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

from oko.labels import PRIORITIES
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


@dataclass(frozen=True)
class _Checked:
    """Names a field's rules. They load only for a request, since pydantic would slow a command."""

    rules: str

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from oko_api.operations.validation import RULES

        return handler.generate_schema(Annotated[source, *RULES[self.rules]])


@dataclass(frozen=True)
class _OneOf:
    values: tuple[str, ...]

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return handler(Literal[self.values])


def one_of(*values: str) -> object:
    """Limits a text field to the values, while type checkers still see a `str`."""
    return _OneOf(values)


Words = Annotated[str, _Checked("words")]
Name = Annotated[str, _Checked("name")]
Id = Annotated[str, _Checked("id")]
Ids = Annotated[tuple[Id, ...], _Checked("ids")]
Time = Annotated[datetime, _Checked("time")]
Count = Annotated[int, _Checked("count")]
Offset = Annotated[int, _Checked("amount")]
Serial = Annotated[int, _Checked("serial")]
Dollars = Annotated[float, _Checked("amount")]
Hours = Annotated[float, _Checked("hours")]
Priority = Annotated[str, one_of(*PRIORITIES)]

LOCAL = object()
Local = Annotated[T, LOCAL]
"""A parameter that only a command can give, such as a path on its machine. It is no field."""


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
