"""The operations that can be called by name: by the API with JSON, and by a page with a form."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

from oko.settings import Settings

Call = TypeVar("Call", bound=Callable[[Settings, Any], object])


@dataclass(frozen=True)
class Operation:
    name: str
    call: Callable[[Settings, Any], object]
    given: Any
    result: Any
    summary: str


OPERATIONS: dict[str, Operation] = {}


def operation(name: str) -> Callable[[Call], Call]:
    """The function takes `settings` and `given`. Its annotations are the operation's types."""

    def register(call: Call) -> Call:
        hints = get_type_hints(call, include_extras=True)
        OPERATIONS[name] = Operation(
            name, call, hints["given"], hints["return"], call.__doc__ or ""
        )
        return call

    return register
