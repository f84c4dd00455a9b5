"""Every declared operation, callable by name with a request that is validated first."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from pkgutil import walk_packages
from typing import Annotated, Any, get_args, get_origin

from pydantic import create_model
from pydantic.alias_generators import to_pascal

from oko.settings import Settings
from oko_api import operations
from oko_api.filters import Filters
from oko_api.operations.declaration import (
    DECLARED,
    FILTER_FIELDS,
    LOCAL,
    Count,
    Dollars,
    FilterFields,
)
from oko_api.operations.fleet.starting import Detached, PassRequest, detach
from oko_api.operations.validation import Request


@dataclass(frozen=True)
class Operation:
    name: str
    summary: str
    request: Any
    response: Any
    function: Callable[..., Any]

    def call(self, settings: Settings, request: Request) -> object:
        """Runs the function on the request's fields. A pass that it asks for is detached."""
        fields = dict(request)
        arguments = fields | {
            "settings": settings,
            "request": request,
            "filters": Filters(**{name: fields[name] for name in fields.keys() & FILTER_FIELDS}),
        }
        wanted = inspect.signature(self.function).parameters
        result = self.function(**{name: arguments[name] for name in wanted if name in arguments})
        if isinstance(result, PassRequest):
            limits = {name: fields[name] for name in ("max_tokens", "max_cost")}
            return detach(settings, replace(result, **limits))
        return result


@cache
def all_operations() -> Mapping[str, Operation]:
    """Imports every module of operations, and returns what they declare, by name."""
    for module in walk_packages(operations.__path__, f"{operations.__name__}."):
        import_module(module.name)
    return {name: _operation(name, function) for name, function in sorted(DECLARED.items())}


def schema_title(name: str, suffix: str) -> str:
    return to_pascal(name.replace(".", "_")) + suffix


def _operation(name: str, function: Callable[..., Any]) -> Operation:
    signature = inspect.signature(function, eval_str=True)
    summary = (inspect.getdoc(function) or "").partition("\n")[0]
    response = (
        Detached if signature.return_annotation is PassRequest else signature.return_annotation
    )
    return Operation(name, summary, _request_type(name, signature), response, function)


def _request_type(name: str, signature: inspect.Signature) -> Any:
    """Builds a model of the parameters, unless one called `request` is the whole of it."""
    if whole := signature.parameters.get("request"):
        return whole.annotation
    fields: dict[str, Any] = {}
    for each in signature.parameters.values():
        marker = get_args(each.annotation)[-1] if get_origin(each.annotation) is Annotated else None
        if isinstance(marker, FilterFields):
            fields |= {name: FILTER_FIELDS[name] for name in marker.names}
        elif each.name != "settings" and marker is not LOCAL:
            fields[each.name] = each.annotation, ... if each.default is each.empty else each.default
    if signature.return_annotation is PassRequest:
        fields["max_tokens"] = Count | None, None
        fields["max_cost"] = Dollars | None, None
    return create_model(schema_title(name, "Request"), __base__=Request, **fields)
