"""Describing a result's JSON to OpenAPI, from the records that `oko.documents` prints."""

import dataclasses
import operator
from functools import cache, reduce
from pathlib import Path
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from pydantic import Field, create_model

from oko.documents import keys_of


@cache
def described(kind: Any) -> Any:
    """The same type, with a pydantic model in place of each record."""
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        hints = get_type_hints(kind)
        fields: dict[str, Any] = {
            f"{name}_": (described(hints[name]), Field(alias=key)) for name, key in keys_of(kind)
        }
        return create_model(kind.__name__, __module__=kind.__module__, **fields)
    if get_origin(kind) in (Union, UnionType):
        return reduce(operator.or_, map(described, get_args(kind)))
    if origin := get_origin(kind):
        return origin[tuple(map(described, get_args(kind)))]
    return str if kind is Path else kind
